package consulapi

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// maxListed is how many instances the listings hold between them, at about 1 KiB each.
const maxListed = 50_000

// listings keeps each service that is asked for joined and encoded until it changes. A reply
// is then a choice among those bytes, whatever the caller's token, tags and node-meta.
type listings struct {
	mu      sync.Mutex
	byTopic map[model.CatalogTopic]*listing
	size    int
}

type listing struct {
	mark *model.CatalogMark
	size int
	once sync.Once
	rows []*listedInstance
}

type listedInstance struct {
	catalog.Instance
	encoded func() ([]byte, error)
}

// find returns what a topic holds in a state, and makes a blocking query wait on it.
func (l *listings) find(s *store.Snapshot, dc string, scope model.CatalogScope, name string, health bool) []*listedInstance {
	mark := catalog.Watch(s, scope, name, health)
	if mark == nil {
		return nil
	}
	found := l.at(mark)
	found.once.Do(func() { // so that a change which wakes a thousand watchers is joined once
		read := catalog.Instances
		if health {
			read = catalog.Health
		}
		found.rows = viewEach(read(s.Unwatched(), scope, name), func(i catalog.Instance) *listedInstance {
			return &listedInstance{i, sync.OnceValues(func() ([]byte, error) {
				if health {
					return json.Marshal(viewHealth(dc, i), model.JSON)
				}
				return json.Marshal(viewInstance(dc, i), model.JSON)
			})}
		})
		l.charge(found)
	})
	return found.rows
}

func (l *listings) at(mark *model.CatalogMark) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.byTopic[mark.Topic]
	if old != nil && old.mark == mark {
		return old
	}
	if old != nil {
		l.size -= old.size
	}
	if l.byTopic == nil || l.size > maxListed {
		l.byTopic, l.size = map[model.CatalogTopic]*listing{}, 0
	}
	l.byTopic[mark.Topic] = &listing{mark: mark}
	return l.byTopic[mark.Topic]
}

func (l *listings) charge(filled *listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byTopic[filled.mark.Topic] == filled {
		filled.size = 1 + len(filled.rows)
		l.size += filled.size
	}
}

func (a *API) listInstances(scope model.CatalogScope, health bool) route.Handler {
	return func(r *route.Request) (any, error) {
		name, dc := r.PathValue("service"), datacenter(r)
		passing, err := onlyPassing(r)
		if err != nil {
			return nil, err
		}
		rows, err := route.Block(r, func(_ *route.Request, s *store.Snapshot) ([]*listedInstance, error) {
			return a.listings.find(s, dc, scope, name, health), nil
		})
		if err != nil {
			return nil, err
		}
		rows = chooseInstances(r, slices.Clone(rows), passing)
		switch {
		case r.Query.Get("filter") == "" && !r.Flag("pretty"):
			return sendEncoded(r, rows), nil
		case health:
			return filter(r, viewEach(rows, func(row *listedInstance) *healthView { return viewHealth(dc, row.Instance) }))
		}
		return filter(r, viewEach(rows, func(row *listedInstance) *instanceView { return viewInstance(dc, row.Instance) }))
	}
}

// onlyPassing reads `passing`, once it has seen that the path names a service.
func onlyPassing(r *route.Request) (bool, error) {
	if r.PathValue("service") == "" {
		return false, model.Invalidf("Missing service name")
	}
	passing, err := r.Bool("passing", r.Query.Has("passing"))
	if err != nil {
		return false, model.Invalidf("Invalid value for ?passing")
	}
	return passing, nil
}

// chooseInstances keeps, in place, those that the request asks for and its caller may see.
func chooseInstances(r *route.Request, rows []*listedInstance, passing bool) []*listedInstance {
	tags, named := r.Query["tag"], mayReadService(r, r.PathValue("service"))
	rows = slices.DeleteFunc(rows, func(row *listedInstance) bool {
		return passing && row.Status() != model.Passing || !row.Service.HasTags(tags...) || !hasNodeMeta(r, row.Node)
	})
	rows = readable(r, rows, func(row *listedInstance) bool {
		return named && mayReadNode(r, row.Node.Name) && mayReadService(r, row.Service.Name)
	})
	nearFirst(r.Query.Get("near"), rows, func(row *listedInstance) string { return row.Node.Name })
	return rows
}

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// sendEncoded writes the list at once and with its length, which spares both ends the chunks.
func sendEncoded(r *route.Request, rows []*listedInstance) route.Stream {
	return route.Stream{ContentType: "application/json", Write: func(body *route.Body) error {
		list := replyBuffers.Get().(*bytes.Buffer)
		defer replyBuffers.Put(list)
		list.Reset()
		list.WriteByte('[')
		for n, row := range rows {
			text, err := row.encoded()
			if err != nil {
				return err
			}
			if n > 0 {
				list.WriteByte(',')
			}
			list.Write(text)
		}
		list.WriteByte(']')
		r.SetHeader("Content-Length", strconv.Itoa(list.Len()))
		_, err := body.Write(list.Bytes())
		return err
	}}
}
