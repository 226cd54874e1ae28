package replicate

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// CAPath is where the primary datacenter shows its roots, and signs the others' intermediates.
const CAPath = "/v1/internal/connect/ca"

// FollowCA is the leader's work, outside the primary datacenter, of trusting the
// primary's roots and holding an intermediate of the active one. No key travels.
func (r *Replicator) FollowCA(ctx context.Context, log store.Writer) error {
	f := &caFollower{Replicator: r, log: log}
	r.repeat(ctx, "connect-ca", &f.theirs, f.pass)
	return nil
}

type caFollower struct {
	*Replicator
	log    store.Writer
	theirs uint64    // the index of the primary's CA when it was last read, or 0
	next   time.Time // when the intermediate is due for renewal
}

func (f *caFollower) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, wait+2*callTimeout)
	defer cancel()
	patience := wait
	if !f.next.IsZero() {
		patience = min(max(time.Until(f.next), time.Second), wait)
	}
	query := url.Values{"index": {strconv.FormatUint(f.theirs, 10)}, "wait": {patience.String()}}
	primary, index, err := ask[connect.Public](ctx, f.Replicator, call{region: f.Authority, path: CAPath, query: query})
	if f.theirs = index; err != nil || len(primary.Roots) == 0 {
		return err
	}
	var due *model.ConnectCA
	own := store.ConnectCA.Get(f.State.Snapshot())
	due, f.next, err = connect.Follow(own, primary, model.DatacenterOf(f.Region), time.Now(), func(request connect.Request) (signed connect.Signed, _ error) {
		body, err := json.Marshal(request, model.JSON)
		if err == nil {
			signed, _, err = ask[connect.Signed](ctx, f.Replicator, call{region: f.Authority, method: http.MethodPut, path: CAPath, body: body})
		}
		return signed, err
	})
	if due != nil {
		_, err = f.log.Write(ctx, &store.SetConnectCA{CA: *due})
	}
	return err
}
