package consulapi

import (
	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/route"
)

// strictly is route.With, but refuses a field that it does not know. Otherwise a misspelt ServiceID
// would deregister the whole node, and a misspelt ExpirationTTL make a token that lasts for ever.
func strictly[Body, Reply any](handle func(*route.Request, *Body) (Reply, error)) route.Handler {
	return route.With(handle, json.RejectUnknownMembers(true))
}
