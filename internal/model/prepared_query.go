package model

//go:generate go tool msgp -io=false -tests=false
//msgp:replace Secret with:string

// A PreparedQuery is a stored search for the healthy instances of a service.
type PreparedQuery struct {
	ID      ID
	Name    string
	Session ID // if set, the query ends with it
	// Token, if set, is what the search is made with in place of the caller's.
	Token    Secret
	Template QueryTemplate
	Service  ServiceQuery
	DNS      QueryDNS
	Stamp
}

// A QueryTemplate, if it has a Type, makes a query stand for every name that starts with its own.
type QueryTemplate struct {
	Type            string
	Regexp          string // its groups are for ${match(N)}
	RemoveEmptyTags bool
}

// A ServiceQuery says which instances are wanted.
type ServiceQuery struct {
	Service               string
	Failover              QueryFailover
	OnlyPassing           bool
	IgnoreCheckIDs        []string
	Near                  string
	Tags                  []string // one that starts with ! must be absent
	NodeMeta, ServiceMeta map[string]string
	Connect               bool

	// These are only read, so that what muster lacks is refused by name.
	SamenessGroup, Namespace, Partition string `json:",omitzero" msg:"-"`
}

// A QueryFailover lists where else to look when the query's own datacenter has no instance.
type QueryFailover struct {
	NearestN    int
	Datacenters []string
	Targets     []QueryTarget
}

// A QueryTarget is the newer way to name one of those places.
type QueryTarget struct {
	Datacenter                 string
	Peer, Namespace, Partition string `json:",omitzero" msg:"-"` // as in ServiceQuery
}

// QueryDNS is how a query's answers are served over DNS.
type QueryDNS struct{ TTL string }

// IsTemplate reports whether the name is a prefix.
func (q *PreparedQuery) IsTemplate() bool { return q.Template.Type != "" }

// Named reports whether the query can be found without its ID. A template with no name fits all names.
func (q *PreparedQuery) Named() bool { return q.Name != "" || q.IsTemplate() }

// Handle is what no two queries may share.
func (q *PreparedQuery) Handle() string {
	if q.Named() {
		return Fold(q.Name)
	}
	return q.ID.String()
}
