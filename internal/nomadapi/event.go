package nomadapi

import (
	"bufio"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/events"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// eventHeartbeat is how often a stream shows that it is alive.
const eventHeartbeat = 10 * time.Second

func (a *API) eventRoutes() []route.Route {
	return []route.Route{{Get: "/v1/event/stream", At: route.AnyServer, Allow: when(followsEvents), Do: route.Do(a.streamEvents)}}
}

// An eventLine is a line of the stream. An empty one is a heartbeat.
type eventLine struct {
	Index  uint64     `json:",omitzero"`
	Events *eventList `json:",omitzero"`
	Error  string     `json:",omitzero"` // why the stream ends
}

type eventView struct {
	events.Subject
	Type    string
	Index   uint64
	Payload eventPayload
}

type eventPayload struct {
	Job        *jobView          `json:",omitzero"`
	Deleted    bool              `json:",omitzero"`
	Evaluation *model.Eval       `json:",omitzero"`
	Allocation *eventAlloc       `json:",omitzero"`
	Deployment *deploymentView   `json:",omitzero"`
	Node       *eventNode        `json:",omitzero"`
	NodePool   *poolView         `json:",omitzero"`
	Service    *instanceView     `json:",omitzero"`
	Volume     *model.HostVolume `json:",omitzero"`
	Leader     *model.Leader     `json:",omitzero"`

	// Their types keep secrets out of JSON, and a token's is left blank.
	ACLToken       *tokenView       `json:",omitzero"`
	ACLPolicy      *aclPolicyView   `json:",omitzero"`
	ACLRole        *roleView        `json:",omitzero"`
	AuthMethod     *authMethodView  `json:",omitzero"`
	ACLBindingRule *bindingRuleView `json:",omitzero"`
}

// An eventAlloc leaves out the job, which would be most of the stream.
type eventAlloc struct {
	allocView
	Job *struct{} `json:",omitzero"`
}

// An eventNode has the blank that Nomad leaves in place of the secret.
type eventNode struct {
	nodeView
	SecretID string
}

func newEventPayload(s *store.Snapshot, row events.Row) (p eventPayload) {
	switch row := row.(type) {
	case *model.Job:
		p.Job = new(newJobView(row))
	case events.Purged:
		p.Job, p.Deleted = new(newJobView(row.Job)), true
	case *model.Eval:
		p.Evaluation = row
	case *model.Alloc:
		p.Allocation = &eventAlloc{allocView: newAllocView(s, row)}
	case *model.Deployment:
		p.Deployment = newDeploymentView(row)
	case *model.Node:
		p.Node = &eventNode{nodeView: newNodeView(row)}
	case *model.CatalogService:
		p.Service = new(newInstanceView(s, row))
	case *model.NodePool:
		p.NodePool = new(newPoolView(row))
	case *model.HostVolume:
		p.Volume = row
	case *model.Leader:
		p.Leader = row
	case *model.ACLToken:
		p.ACLToken = &tokenView{tokenStub: newTokenStub(s, row), AccessorID: row.AccessorID.String()}
	case *model.ACLPolicy:
		p.ACLPolicy = new(newACLPolicyView(row))
	case *model.ACLRole:
		p.ACLRole = new(newRoleView(row))
	case *model.AuthMethod:
		p.AuthMethod = new(newAuthMethodView(row))
	case *model.BindingRule:
		p.ACLBindingRule = new(newBindingRuleView(row))
	}
	return p
}

// An eventList builds each payload as it is written, and holds no snapshot while the reader stalls.
type eventList struct {
	events.Batch
	state func() *store.Snapshot
}

func (l *eventList) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for _, event := range l.Events {
		if err := json.MarshalEncode(out, &eventView{event.Subject(), event.Type, l.Index, newEventPayload(l.state(), event.Row)}); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndArray)
}

// followsEvents lets in whoever could be sent an event.
func followsEvents(_ *route.Request, g *acl.Grant) bool {
	return g.Anywhere(acl.ReadJob|acl.HostVolumeRead) || g.Has(acl.NodeScope, acl.Read) || g.AnyPool(acl.PoolRead) || g.Has(acl.OperatorScope, acl.Read)
}

// seesEvent reports whether the caller could read the event's subject through its own route.
func seesEvent(g *acl.Grant, s events.Subject) bool {
	switch s.Topic {
	case "Job", "Evaluation", "Allocation", "Deployment", "Service":
		return g.In(s.Namespace, acl.ReadJob)
	case "Node":
		return g.Has(acl.NodeScope, acl.Read)
	case "NodePool":
		return g.Pool(s.Key, acl.PoolRead)
	case "HostVolume":
		return g.In(s.Namespace, acl.HostVolumeRead)
	case "Leader":
		return g.Has(acl.OperatorScope, acl.Read)
	}
	return g.IsManagement()
}

func (a *API) streamEvents(r *route.Request) (route.Stream, error) {
	if a.Events == nil {
		return route.Stream{}, model.Invalidf("this server has no event stream: enable_event_broker is false")
	}
	filter, errFilter := events.ParseFilter(r.Query["topic"])
	from, errIndex := r.Uint("index")
	if err := errors.Join(errFilter, errIndex); err != nil {
		return route.Stream{}, err
	}
	inNamespace, g := r.InNamespace(), grant(r)
	wanted := func(s events.Subject) bool {
		return (s.Namespace == "" || inNamespace(s.Namespace)) && filter.Matches(s) && seesEvent(g, s)
	}
	r.SetHeader("Cache-Control", "no-cache")
	return route.Stream{ContentType: "application/json", Write: func(body *route.Body) error {
		subscription := a.Events.Subscribe(from)
		defer subscription.Close()
		return writeEvents(r, body, subscription, wanted)
	}}, nil
}

func writeEvents(r *route.Request, body *route.Body, subscription *events.Subscription, wanted func(events.Subject) bool) error {
	buffer := bufio.NewWriterSize(body, 16<<10)
	send := func(line eventLine) error {
		return errors.Join(route.Encode(buffer, &line), buffer.WriteByte('\n'), buffer.Flush(), body.Flush())
	}
	heartbeat := time.NewTicker(eventHeartbeat)
	defer heartbeat.Stop()
	err := send(eventLine{})
	for err == nil {
		select {
		case <-r.Context().Done():
			if r.Revoked() {
				return send(eventLine{Error: errDenied.Error()})
			}
			return nil
		case <-heartbeat.C:
			err = send(eventLine{})
		case <-subscription.Ready():
			batch, ended := subscription.Next()
			if ended != nil {
				return send(eventLine{Error: ended.Error()})
			}
			if r.Revoked() { // before the stream's own end, which could come after what followed the revocation
				return send(eventLine{Error: errDenied.Error()})
			}
			list := eventList{events.Batch{Index: batch.Index}, r.State}
			for _, event := range batch.Events {
				if wanted(event.Subject()) {
					list.Events = append(list.Events, event)
				}
			}
			if list.Events != nil {
				err = send(eventLine{Index: batch.Index, Events: &list})
			}
		}
	}
	return err
}
