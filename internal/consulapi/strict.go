package consulapi

import (
	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// strictly is route.With, but refuses a field that it does not know. Otherwise a misspelt ServiceID
// would deregister the whole node, and a misspelt ExpirationTTL make a token that lasts for ever.
func strictly[Body, Reply any](handle func(*route.Request, *Body) (Reply, error)) route.Handler {
	return route.Do(func(r *route.Request) (none Reply, _ error) {
		text, err := r.Bytes()
		if err != nil {
			return none, err
		}
		body := new(Body)
		if len(text) > 0 {
			if err := json.Unmarshal(text, body, model.JSON, json.RejectUnknownMembers(true)); err != nil {
				return none, model.Invalidf("Request decode failed: %w", err)
			}
		}
		return handle(r, body)
	})
}
