package ui

import (
	"cmp"
	"iter"
	"maps"
	"net/url"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func servicePages() []page {
	return []page{
		{Path: "/ui/services", Allow: onlyIf((*visit).seesServices), Show: show("services", listServices)},
		{Path: "/ui/services/{service}", Allow: mayReadService, Show: show("service", readService)},
		{Path: "/ui/services/{service}/in/{namespace}", Allow: mayReadService, Show: show("service", readService)},
		{Path: "/ui/services/{service}/intentions", Allow: mayReadIntentions, Show: show("intentions", readServiceIntentions)},
	}
}

// A serviceKey names a service. Only one of the nomad provider has a namespace.
type serviceKey struct{ Name, Namespace string }

func serviceKeyOf(instance *model.CatalogService) serviceKey {
	if instance.Job.Hidden() {
		return serviceKey{instance.Name, instance.Job.Namespace}
	}
	return serviceKey{Name: instance.Name}
}

func (k serviceKey) URL() string {
	address := "/ui/services/" + url.PathEscape(k.Name)
	if k.Namespace != "" {
		address += "/in/" + url.PathEscape(k.Namespace)
	}
	return address
}

func (k serviceKey) Provider() string {
	if k.Namespace != "" {
		return string(model.NomadProvider)
	}
	return string(model.ConsulProvider)
}

func (v *visit) discovers() bool {
	return v.Consul.MayAny(consulacl.Read, consulacl.Service) && v.May(consul("GET /v1/catalog/services"))
}

func (v *visit) seesServices() bool { return v.discovers() || v.Grant.Anywhere(acl.ReadJob) }

func (v *visit) seesService(k serviceKey) bool {
	if k.Namespace != "" {
		return v.Grant.In(k.Namespace, acl.ReadJob) // which its checks need
	}
	return v.Consul.May(consulacl.Read, consulacl.Service, k.Name) && v.May(consul("GET /v1/health/service/%s", k.Name))
}

// seesInstance is for one of a service that the user sees.
func (v *visit) seesInstance(i *model.CatalogService) bool {
	return i.Job.Hidden() || v.seesCatalogNode(i.Node)
}

func (v *visit) serviceKey() serviceKey {
	return serviceKey{v.PathValue("service"), v.PathValue("namespace")}
}

func mayReadService(v *visit) error {
	return onlyIf(func(v *visit) bool { return v.seesService(v.serviceKey()) })(v)
}

// A serviceRow sums up the instances that the user sees.
type serviceRow struct {
	serviceKey
	Kind                       model.ServiceKind
	Passing, Warning, Critical int64
	tags                       map[string]bool
	standalone                 bool // some instance is not a job's
}

func (r *serviceRow) add(status model.CheckStatus) {
	switch status {
	case model.Critical:
		r.Critical++
	case model.Warning:
		r.Warning++
	default:
		r.Passing++
	}
}

func (r *serviceRow) Count() int { return int(r.Passing + r.Warning + r.Critical) }

func (r *serviceRow) Mark() mark {
	switch {
	case r.Count() == 0:
		return mark{idle, "none visible"}
	case r.Passing+r.Warning == 0:
		return mark{bad, "critical"}
	case r.Critical > 0:
		return mark{warn, "degraded"}
	case r.Warning > 0:
		return mark{warn, "warning"}
	}
	return mark{good, "passing"}
}

func (r *serviceRow) Bar() bar {
	return newBar(number(int(r.Passing))+" / "+number(r.Count()), 0, share{good, r.Passing}, share{warn, r.Warning}, share{bad, r.Critical})
}

// Tags are the first few of all instances'.
func (r *serviceRow) Tags() []string {
	const shown = 4
	tags, more := firstOf(slices.Sorted(maps.Keys(r.tags)), shown)
	if more > 0 {
		tags = append(tags, "+"+number(more))
	}
	return tags
}

// failures holds the worst verdict on each instance, and with no ID on each node, that is not passing.
type failures map[model.OnNode]model.CheckStatus

// failuresIn takes one pass over the checks, which is quicker than to look up each instance's.
func failuresIn(s *store.Snapshot) failures {
	failed := failures{}
	for check := range store.CatalogChecks.All(s) {
		if check.Status != model.Passing {
			on := model.On(check.Node, check.ServiceID)
			failed[on] = failed[on].Worse(check.Status)
		}
	}
	return failed
}

func (f failures) on(node, id string) model.CheckStatus {
	return cmp.Or(f[model.On(node, id)], model.Passing)
}

func (f failures) of(i *model.CatalogService) model.CheckStatus {
	if i.Job.Hidden() { // its node's checks belong to the other face
		return f.on(i.Node, i.ID)
	}
	return f.on(i.Node, i.ID).Worse(f.on(i.Node, ""))
}

// services are those of both providers that the user sees, in order of name.
func (v *visit) services() (rows []*serviceRow) {
	failed, byKey := failuresIn(v.State), map[serviceKey]*serviceRow{}
	for instance := range store.CatalogServices.All(v.State) {
		key := serviceKeyOf(instance)
		row, met := byKey[key]
		if !met && v.seesService(key) {
			row = &serviceRow{serviceKey: key, Kind: instance.Kind, tags: map[string]bool{}}
			rows = append(rows, row)
		}
		if byKey[key] = row; row == nil {
			continue
		}
		for _, tag := range instance.Tags {
			row.tags[tag] = true
		}
		if v.seesInstance(instance) {
			row.add(failed.of(instance))
			row.standalone = row.standalone || instance.Job == nil
		}
	}
	slices.SortFunc(rows, func(a, b *serviceRow) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	return rows
}

type serviceList struct {
	Tally    []*tallied
	Services listing[*serviceRow]
	Mixed    bool // this port shows both providers
}

func listServices(v *visit) (serviceList, error) {
	v.Head.Title = "Services"
	f, providers := v.filters("Filter by name or tag"), []string{string(model.ConsulProvider)}
	if v.has(nomadFace) {
		providers = append(providers, string(model.NomadProvider))
	}
	ofProvider := v.choose(f, "provider", "Both providers", providers...)
	rows := slices.DeleteFunc(v.services(), func(r *serviceRow) bool {
		return !ofProvider(r.Provider()) || !f.match(slices.AppendSeq([]string{r.Name, r.Namespace}, maps.Keys(r.tags))...)
	})
	tally, rows := tallyOf(v, f, rows, (*serviceRow).Mark)
	sortByUrgency(rows, (*serviceRow).Mark)
	none := empty{Icon: "waypoints", Title: "No services yet", Text: "A job's service block registers one, and so can an agent."}
	return serviceList{tally, list(v, f, rows, itself, none), v.has(nomadFace)}, nil
}

func findServices(v *visit, f *filters) iter.Seq[hit] {
	met := map[serviceKey]bool{}
	return hitsAmong(v.seesServices(), store.CatalogServices.All(v.State), func(instance *model.CatalogService) (hit, bool) {
		key := serviceKeyOf(instance)
		if met[key] {
			return hit{}, false
		}
		met[key] = true
		return hit{"waypoints", key.Name, key.Provider() + " service", key.URL()}, f.match(key.Name) && v.seesService(key)
	})
}
