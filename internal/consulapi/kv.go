package consulapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const kvPath = "/v1/kv/"

func (a *API) kvRoutes() []route.Route {
	const path = kvPath + "{key...}"
	return []route.Route{
		{Get: path, Allow: route.If(a.mayReadKV), Do: route.Read(readKV)},
		{Put: path, Allow: onPath(consulacl.Write, consulacl.Key, "key"), Do: route.Do(a.putKey)},
		{Delete: path, Allow: route.If(mayDeleteKeys), Do: route.Do(deleteKeys)},
	}
}

// KeysAsWritten keeps the mux from redirecting a key such as a//b or a/../b to another.
func KeysAsWritten(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key, ok := strings.CutPrefix(r.URL.Path, kvPath); ok && (strings.Contains(r.URL.Path, "//") || strings.Contains(r.URL.Path, "/.")) {
			r.URL.RawPath = kvPath + strings.ReplaceAll(url.PathEscape(key), ".", "%2E")
		}
		next.ServeHTTP(w, r)
	})
}

var (
	errMissingKey = model.Invalidf("Missing key name")
	errNoKeys     = model.NotFoundf("") // a status with no body
)

func listsKeys(r *route.Request) bool { return r.Query.Has("keys") || r.Query.Has("recurse") }

func (a *API) mayReadKV(r *route.Request, g *consulacl.Grant) error {
	switch key := r.PathValue("key"); {
	case listsKeys(r) && a.Config.Discovery.ACL.EnableKeyListPolicy:
		return g.Require(consulacl.List, consulacl.Key, key)
	case listsKeys(r):
		return nil
	default:
		return g.Require(consulacl.Read, consulacl.Key, key)
	}
}

func readKV(r *route.Request, s *store.Snapshot) (any, error) {
	key := r.PathValue("key")
	if listsKeys(r) {
		pairs := readable(r, kv.List(s, key), func(pair *model.KVPair) bool { return grant(r).May(consulacl.Read, consulacl.Key, pair.Key) })
		switch {
		case len(pairs) == 0 && (key != "" || !r.Query.Has("keys")): // the root is there even when it is empty
			return nil, errNoKeys
		case r.Query.Has("keys"):
			return append([]string{}, kv.Keys(pairs, key, r.Query.Get("separator")+r.Query.Get("seperator"))...), nil //nolint:misspell // as Consul once had it
		}
		return pairs, nil
	}
	if key == "" {
		return nil, errMissingKey
	}
	switch pair := kv.Get(s, key); {
	case pair == nil:
		return nil, errNoKeys
	case r.Query.Has("raw"):
		return route.Stream{ContentType: "text/plain", Write: func(body *route.Body) error {
			r.SetHeader("Content-Length", strconv.Itoa(len(pair.Value)))
			_, err := body.Write(pair.Value)
			return err
		}}, nil
	default:
		return []*model.KVPair{pair}, nil
	}
}

func (a *API) putKey(r *route.Request) (done bool, err error) {
	op, err := keyOp(r, store.Set, map[string]store.Verb{"cas": store.CAS, "acquire": store.Lock, "release": store.Unlock})
	if err != nil {
		return false, err
	}
	if op.Flags, err = uint64In(r, "flags"); err != nil {
		return false, err
	}
	if op.Value, err = limitedBody(r, a.Config.Discovery.KVMaxValueSize, "kv_max_value_size"); err != nil {
		return false, err
	}
	return writeKey(r, op)
}

func mayDeleteKeys(r *route.Request, g *consulacl.Grant) error {
	return mayWriteKeys(g, r.PathValue("key"), r.Query.Has("recurse"))
}

func mayWriteKeys(g *consulacl.Grant, key string, tree bool) error {
	if tree && !g.MayWritePrefix(key) {
		return g.Refusal(consulacl.Write, consulacl.Key, key)
	}
	return g.Require(consulacl.Write, consulacl.Key, key)
}

func deleteKeys(r *route.Request) (done bool, err error) {
	op, err := keyOp(r, store.Delete, map[string]store.Verb{"cas": store.DeleteCAS, "recurse": store.DeleteTree})
	if err != nil {
		return false, err
	}
	return writeKey(r, op)
}

// keyOp reads the operation, whose verb is plain unless one parameter chooses another.
func keyOp(r *route.Request, plain store.Verb, verbs map[string]store.Verb) (op store.KVOp, err error) {
	op = store.KVOp{Verb: plain, Key: r.PathValue("key"), Session: r.Query.Get("acquire") + r.Query.Get("release")}
	for name := range r.Query {
		if verb := verbs[name]; verb != "" && op.Verb != plain {
			r.Query.Del("token")
			return op, model.Invalidf("Conflicting flags: %s", r.Query.Encode())
		} else if verb != "" {
			op.Verb = verb
		}
	}
	if op.Key == "" && op.Verb != store.DeleteTree {
		return op, errMissingKey
	}
	op.Index, err = uint64In(r, "cas")
	return op, err
}

// uint64In reads a parameter that may use all 64 bits. It is 0 if absent, and may not be empty.
func uint64In(r *route.Request, name string) (uint64, error) {
	if !r.Query.Has(name) {
		return 0, nil
	}
	number, err := strconv.ParseUint(r.Query.Get(name), 10, 64)
	if err != nil {
		return 0, model.Invalidf("Invalid %s: %q", name, r.Query.Get(name))
	}
	return number, nil
}

func writeKey(r *route.Request, op store.KVOp) (done bool, err error) {
	write := &store.WriteKV{Op: op}
	_, err = r.Write(write)
	return write.Done, err
}

// limitedBody reads a body whose size a setting bounds.
func limitedBody(r *route.Request, limit int, setting string) ([]byte, error) {
	body, err := r.Raw(int64(limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		size := fmt.Sprint("over ", limit)
		if r.ContentLength > 0 {
			size = fmt.Sprint(r.ContentLength)
		}
		return nil, tooLarge(fmt.Sprintf("Request body(%s bytes) too large, max size: %d bytes. See limits.%s.", size, limit, setting))
	}
	return body, err
}
