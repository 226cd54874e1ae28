package ui

import (
	"crypto/sha256"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
)

type serviceOverview struct {
	Tally     []*tallied
	Instances listing[instanceRow]
}

// serviceHead begins a service's page, and returns the instances that the user sees.
func (v *visit) serviceHead() (instances []catalog.Instance) {
	key, scope := v.serviceKey(), model.ByService
	if key.Namespace != "" {
		scope = model.ByNomadService
	}
	var sum serviceRow
	for _, i := range catalog.Health(v.State, scope, key.Name) {
		if own := serviceKeyOf(i.Service); own.Namespace != key.Namespace || !v.seesInstance(i.Service) || own != key && !v.seesService(own) {
			continue
		}
		if i.Service.Job.Hidden() {
			i.Checks = slices.DeleteFunc(i.Checks, func(c *model.CatalogCheck) bool { return c.ServiceID == "" })
		}
		instances = append(instances, i)
		sum.add(i.Status())
	}
	v.Head = head{Crumbs: []link{{Label: "Services", URL: "/ui/services"}}, Title: key.Name}
	if len(instances) > 0 {
		v.Head.Mark = sum.Mark()
	}
	if key.Namespace != "" {
		v.Head.Crumbs = append(v.Head.Crumbs, link{Label: key.Namespace, URL: "/ui/services?provider=nomad&q=" + escape(key.Namespace)})
	} else if mayReadIntentions(v) == nil {
		onIntentions := v.Pattern == "GET /ui/services/{service}/intentions"
		v.tabs(link{"Instances", key.URL(), !onIntentions}, link{"Intentions", key.URL() + "/intentions", onIntentions})
	}
	return instances
}

func readService(v *visit) (serviceOverview, error) {
	f := v.filters("Filter by ID, node, address or tag")
	instances := slices.DeleteFunc(v.serviceHead(), func(i catalog.Instance) bool {
		return !f.match(append([]string{i.Service.ID, i.Service.Node, i.Address()}, i.Service.Tags...)...)
	})
	tally, instances := tallyOf(v, f, instances, instanceMark)
	return serviceOverview{tally, v.instanceTable(f, instances, empty{
		Icon: "waypoints", Title: "No instances", Text: "None is registered under this name, on a node that your token may read.",
	})}, nil
}

func instanceMark(i catalog.Instance) mark { return markOf(i.Status()) }

type instanceRow struct {
	catalog.Instance
	Mark              mark
	Named, On, RunsIn link // its service, its node and its allocation
}

// instanceTable puts the troubled first.
func (v *visit) instanceTable(f *filters, instances []catalog.Instance, none empty) listing[instanceRow] {
	sortByUrgency(instances, instanceMark)
	return list(v, f, instances, func(i catalog.Instance) instanceRow {
		row := instanceRow{Instance: i, Mark: instanceMark(i), Named: link{Label: i.Service.Name, URL: serviceKeyOf(i.Service).URL()}, On: link{Label: i.Service.Node}}
		if v.seesCatalogNode(i.Service.Node) {
			row.On.URL = catalogNodeURL(i.Service.Node)
		}
		if job := i.Service.Job; job != nil && v.Grant.In(job.Namespace, acl.ReadJob) {
			row.RunsIn = link{Label: job.JobID + " " + job.AllocID.Short(), URL: allocURL(job.AllocID)}
		}
		return row
	}, none)
}

// Anchor lets an unfolded instance stay so when others come and go.
func (r instanceRow) Anchor() string {
	return fmt.Sprintf("instance-%.8x", sha256.Sum256([]byte(r.Service.Node+"\x00"+r.Service.ID)))
}

// Endpoint is where the instance is reached.
func (r instanceRow) Endpoint() string {
	switch {
	case r.Service.SocketPath != "":
		return r.Service.SocketPath
	case r.Service.Port == 0:
		return r.Address()
	}
	return net.JoinHostPort(r.Address(), strconv.Itoa(r.Service.Port))
}
