package audit

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// An event is one line of the log, in Nomad's shape.
type event struct {
	CreatedAt time.Time `json:"created_at"`
	EventType string    `json:"event_type"`
	Payload   payload   `json:"payload"`
}

type payload struct {
	ID        model.ID  `json:"id"` // the same in both of a request's events
	Stage     string    `json:"stage"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Version   int       `json:"version"`
	Auth      Auth      `json:"auth"`
	Request   request   `json:"request"`
	Response  *response `json:"response,omitzero"`
}

// Auth says who is calling.
type Auth struct {
	// Kind is anonymous, client, management, workload or node; open where ACLs are off; or unknown for a token that is not valid.
	Kind       string   `json:"kind"`
	AccessorID string   `json:"accessor_id,omitzero"`
	Name       string   `json:"name,omitzero"`
	Global     bool     `json:"global,omitzero"`
	Policies   []string `json:"policies,omitempty"`
	// A workload has its job, and on the scheduler's face also its allocation and task.
	Namespace string   `json:"namespace,omitzero"`
	JobID     string   `json:"job_id,omitzero"`
	AllocID   model.ID `json:"alloc_id,omitzero"`
	Task      string   `json:"task,omitzero"`
	NodeID    model.ID `json:"node_id,omitzero"`
}

type request struct {
	ID        model.ID `json:"id"`
	Face      string   `json:"face"`
	Operation string   `json:"operation"`
	Endpoint  string   `json:"endpoint"`
	Namespace struct {
		ID string `json:"id"`
	} `json:"namespace"`
	Meta struct {
		RemoteAddress string `json:"remote_address"`
		UserAgent     string `json:"user_agent"`
		Via           string `json:"via,omitzero"`
	} `json:"request_meta"`
	Node struct {
		IP string `json:"ip"`
	} `json:"node_meta"`
	Objects []object `json:"objects,omitempty"`
}

type response struct {
	StatusCode int `json:"status_code"`
	// Error is never the reply's own text, which may quote a secret from the request.
	Error   string   `json:"error,omitzero"`
	Objects []object `json:"objects,omitempty"`
}

// An object is the fields of a body that name things. It has no room for anything else.
type object struct {
	Verb, Kind, Namespace, Path, ID, Name, AccessorID name `json:",omitzero"`
	JobID, DispatchedJobID, ServiceID, CheckID        name `json:",omitzero"`
	SourceName, DestinationName, AuthMethodName       name `json:",omitzero"`

	Job, Node, Service, Check, Volume *nested                   `json:",omitzero"`
	KV                                *struct{ Verb, Key name } `json:",omitzero"` // elsewhere a Key is a secret
}

// A nested object may also be given by its name alone.
type nested struct{ object }

func (n *nested) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, &n.object, model.JSON)
	}
	return n.Name.UnmarshalJSON(text)
}

// A name is empty where a body has something other than a string.
type name string

func (n *name) UnmarshalJSON(text []byte) error {
	var whole string
	if json.Unmarshal(text, &whole, model.JSON) == nil {
		*n = name(clip(whole))
	}
	return nil
}

// maxText bounds each thing that a caller can put in the log.
const maxText = 4 << 10

func clip(text string) string { return text[:min(len(text), maxText)] }

// maxObjects is above the most operations that a transaction may have.
const maxObjects = 256

// objectsIn reads a body as the faces do, so that the two cannot be made to differ.
func objectsIn(body []byte) (objects []object) {
	var one object
	if json.Unmarshal(body, &one, model.JSON) == nil {
		objects = []object{one}
	} else if json.Unmarshal(body, &objects, model.JSON) != nil {
		return nil
	}
	for i := range objects {
		if objects[i].AccessorID != "" { // Consul also gives a token's secret as its ID
			objects[i].ID = ""
		}
	}
	return slices.DeleteFunc(objects[:min(len(objects), maxObjects)], func(o object) bool { return o == object{} })
}

const hidden = "<hidden>"

var (
	secretParameter = lazily(`(?i)token|secret|password|nonce|^(ott|code|state)$`)
	// Consul's old ACL routes name a token by its secret.
	secretPath = lazily(`^/v1/acl/(?:info|clone|destroy)/(.+)`)
	// The bodies of these are their users' own, or name a token by its secret.
	opaqueBody = lazily(`^/v1/(kv/|event/fire/|(operator/)?snapshot|acl/(create|update|bootstrap)$)`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// endpoint is the path and query without secrets.
func endpoint(address *url.URL, token model.Secret) string {
	path := address.EscapedPath()
	if match := secretPath().FindStringSubmatch(path); match != nil {
		path = strings.TrimSuffix(path, match[1]) + hidden
	}
	var pairs []string
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		escaped, value, _ := strings.Cut(pair, "=")
		if key, _ := url.QueryUnescape(escaped); secretParameter().MatchString(cmp.Or(key, escaped)) || key == "filter" && secretParameter().MatchString(value) {
			pair = escaped + "=" + hidden
		}
		pairs = append(pairs, pair)
	}
	whole := strings.TrimSuffix(path+"?"+strings.Join(pairs, "&"), "?")
	if len(token) >= len("00000000-0000-0000-0000-000000000000") { // as when it is mistaken for its accessor
		whole = strings.ReplaceAll(whole, string(token), hidden)
	}
	return clip(whole)
}
