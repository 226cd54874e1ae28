package nomadapi

import (
	"net/http"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// enterpriseRoutes answer as Nomad's community edition does, by which tools tell that a feature is absent.
var enterpriseRoutes = []route.Route{
	{Get: "/v1/operator/license", At: route.Local, Allow: filtered, Do: route.Do(noLicense)},
	{Put: "/v1/operator/license", At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Put: "/v1/operator/utilization", At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Get: "/v1/sentinel/policies", At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Get: sentinelPath, Put: sentinelPath, Delete: sentinelPath, At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Get: "/v1/recommendations", Put: "/v1/recommendations/apply", At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Get: recommendationPath, Put: "/v1/recommendation", Delete: recommendationPath, At: route.Local, Allow: filtered, Do: enterpriseOnly},
	{Get: pausePath, Put: pausePath, Allow: onRow(allocNamespace, acl.ReadJob), Do: refuse(model.Conflictf("Enterprise only: muster cannot pause a task"))},
}

const (
	sentinelPath       = "/v1/sentinel/policy/{name}"
	recommendationPath = "/v1/recommendation/{id}"
	pausePath          = "/v1/client/allocation/{alloc}/pause"
)

func enterpriseOnly(*route.Request) (any, error) {
	return route.Refusal(http.StatusNotImplemented, "Nomad Enterprise only endpoint"), nil
}

func noLicense(*route.Request) (http.HandlerFunc, error) { return noContent, nil }
