package route

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// faceHeader says which face a request is for where they share a listener, since their paths overlap.
const faceHeader = "X-Muster-Face"

// ViaHeader names the part of muster, such as "ui", that makes a request for a user. Any caller may claim it.
const ViaHeader = "X-Muster-Via"

// A Face is the dialect of one of the APIs that an agent speaks.
type Face struct {
	// Name is the word in the face's headers, as in X-Nomad-Index.
	Name string
	// Token finds the secret that a request carries.
	Token   func(*Request) model.Secret
	Callers Callers
	// Prepare, if set, turns the face's own parameters into `region` and `stale`. It runs at each agent on the way.
	Prepare func(*Request) error
	// Refusal, if set, may give an error another status or text.
	Refusal func(err error, status int, message string) (int, string)
	// OtherMethod, if set, answers a request for a path that has only other methods.
	OtherMethod func(w http.ResponseWriter, r *http.Request, allowed []string)
	// JSON, if set, adds to model.JSON how replies are encoded.
	JSON json.Options
	// MinIndex is the lowest index that a reply reports.
	MinIndex uint64

	headers headerNames
}

type headerNames struct{ index, knownLeader, lastContact, nextToken string }

func (f Face) completed() *Face {
	prefix := "X-" + f.Name + "-"
	f.headers = headerNames{prefix + "Index", prefix + "Knownleader", prefix + "Lastcontact", prefix + "Nexttoken"}
	f.JSON = json.JoinOptions(model.JSON, f.JSON)
	return &f
}

// ByFace serves other agents, and this one's own parts. A request that names no face is for the first.
func ByFace(first string, handlers map[string]http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler := handlers[cmp.Or(r.Header.Get(faceHeader), first)]; handler != nil {
			handler.ServeHTTP(w, r)
		} else {
			Refuse(w, http.StatusNotFound, "this agent does not speak that API")
		}
	})
}

// Speaking addresses a transport's requests to one face of a ByFace.
func Speaking(face string, via http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set(faceHeader, face)
		return via.RoundTrip(r)
	})
}

// Bearer is the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
