package nomadapi

import (
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/why"
)

var whyRoutes = []route.Route{{Get: "/v1/job/{job}/why", Allow: inNamespace(acl.ReadJob), Do: route.Read(explainJob)}}

func explainJob(r *route.Request, s *store.Snapshot) (why.Report, error) {
	job := store.Jobs.Get(s, jobKey(r))
	if job == nil {
		return why.Report{}, errNoJob
	}
	return why.Inquiry{State: s, Job: job, Now: model.Now(), SeesNodes: grant(r).Has(acl.NodeScope, acl.Read)}.Report(), nil
}
