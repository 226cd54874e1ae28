package nomadapi

import (
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var rollRoutes = []route.Route{{Get: "/v1/job/{job}/rolling-restarts", Allow: inNamespace(acl.ReadJob), Do: route.Read(readRolls)}}

type rollView struct {
	model.Roll
	StatusDescription string
}

func readRolls(r *route.Request, s *store.Snapshot) ([]rollView, error) {
	if store.Jobs.Get(s, jobKey(r)) == nil {
		return nil, errNoJob
	}
	views := []rollView{}
	for _, roll := range store.RollsOf(s, jobKey(r)) {
		views = append(views, rollView{roll, roll.String()})
	}
	return views, nil
}
