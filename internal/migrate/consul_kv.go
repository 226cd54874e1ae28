package migrate

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	consul "github.com/hashicorp/consul/api"
)

// keysPerPage bounds what Consul and this program hold at once.
const keysPerPage = 500

// A keyRange is one key, or all that start with it.
type keyRange struct {
	key    string
	prefix bool
}

// keyPages covers the keys of all the ends. Consul has no pages, so each is a prefix.
func keyPages(ctx context.Context, ends ...*reader) (pages []lister, _ error) {
	var keys []string
	for _, end := range ends {
		more, err := listAll[string](ctx, end, "/v1/kv/?keys")
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	slices.Sort(keys)
	for _, r := range cover(slices.Compact(keys), "", keysPerPage) {
		pages = append(pages, r.list)
	}
	return pages, nil
}

// cover divides sorted keys, which all have the prefix, into ranges of at most limit keys.
// A range is larger only where its parts would have names that cannot be asked for.
func cover(keys []string, prefix string, limit int) (ranges []keyRange) {
	whole := []keyRange{{prefix, true}}
	if len(keys) <= limit {
		return whole
	}
	shared := len(sharedPrefix(keys[0], keys[len(keys)-1]))
	for len(keys) > 0 {
		_, width := utf8.DecodeRuneInString(keys[0][shared:])
		next, count := keys[0][:shared+width], 1
		for width > 0 && count < len(keys) && strings.HasPrefix(keys[count], next) {
			count++
		}
		switch next = sharedPrefix(keys[0], keys[count-1]); {
		case !addressable(next):
			return whole
		case width == 0:
			ranges = append(ranges, keyRange{next, false})
		default:
			ranges = append(ranges, cover(keys[:count], next, limit)...)
		}
		keys = keys[count:]
	}
	return ranges
}

func sharedPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return a[:i]
		}
	}
	return a
}

// addressable reports whether Consul takes the key in a URL as it is. A transaction can write one that it does not.
func addressable(key string) bool {
	whole := strings.TrimSuffix("/kv/"+key, "/")
	return path.Clean(whole) == whole && !strings.ContainsFunc(key, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) })
}

func keyPath(key string) string { return "/v1/kv/" + escapePath(key) }

func (r keyRange) list(ctx context.Context, from *reader) ([]*object, error) {
	query := ""
	if r.prefix {
		query = "?recurse"
	}
	pairs, err := listAll[*consul.KVPair](ctx, from, keyPath(r.key)+query)
	if err != nil {
		return nil, err
	}
	return inFull(ctx, pairs, func(pair *consul.KVPair) string { return pair.Key }, func(ctx context.Context, pair *consul.KVPair, o *object) error {
		o.digest, o.index = hash(binary.BigEndian.AppendUint64(slices.Clip(pair.Value), pair.Flags)), pair.ModifyIndex
		o.write = func(ctx context.Context, to *destination, old *object) error {
			return to.swap(ctx, fmt.Sprint(keyPath(pair.Key), "?flags=", pair.Flags, "&cas=", cas(old)), pair.Value)
		}
		if strings.ContainsRune(pair.Key, utf8.RuneError) { // JSON has that in place of any byte that is not UTF-8
			if _, err := get[[]consul.KVPair](ctx, from, keyPath(pair.Key)); hasStatus(err, http.StatusNotFound) {
				return errors.New("its name is not UTF-8, so Consul's API does not tell what it is: write the key yourself")
			}
		}
		if pair.Session == "" {
			return nil
		}
		o.inUse = "a session at the destination holds the key"
		sessions, err := listAll[consul.SessionEntry](ctx, from, "/v1/session/info/"+pair.Session)
		if len(sessions) > 0 && sessions[0].Behavior == consul.SessionBehaviorDelete {
			o.skip = "it lasts only as long as its session, and sessions are not copied"
		}
		o.notes = []string{cmp.Or(o.skip, "it is locked at the source, and comes without the lock")}
		return err
	})
}
