package nomadapi

import (
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var holdRoutes = []route.Route{{Get: "/v1/job/{job}/holds", Allow: inNamespace(acl.ReadJob), Do: route.Read(readHolds)}}

func readHolds(r *route.Request, s *store.Snapshot) ([]model.Hold, error) {
	job := store.Jobs.Get(s, jobKey(r))
	if job == nil {
		return nil, errNoJob
	}
	return append([]model.Hold{}, store.Holds(s, job)...), nil
}

// describeHolds is the StatusDescription of a job, which is where Nomad's clients look.
func describeHolds(holds []model.Hold) string {
	var reasons []string
	for _, hold := range holds {
		reasons = append(reasons, hold.Reason)
	}
	return strings.Join(reasons, "; ")
}
