package consulapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/route"
)

const (
	// leafPatience is how long the servers are waited for when there is a valid leaf to answer with.
	leafPatience = time.Second
	// leafRetry is the pause after they have failed to answer.
	leafRetry = 2 * time.Second
)

// readLeaf answers from the agent's cache. A blocking query returns once the leaf has been
// renewed, for its age or for a new root; nothing is renewed that nobody asks for.
func (a *API) readLeaf(r *route.Request) (*api.LeafCert, error) {
	after, errIndex := r.Uint("index")
	wait, errWait := r.Wait()
	if err := cmp.Or(errIndex, errWait); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	for {
		leaf, rootsIndex, err := a.currentLeaf(r.Context(), r.Token(), r.PathValue("service"))
		if leaf == nil {
			return nil, err
		}
		if leaf.Index > after || !a.awaitRenewal(waiting, leaf, rootsIndex, err != nil) {
			r.SetIndex(leaf.Index)
			return &api.LeafCert{
				SerialNumber: leaf.SerialNumber, CertPEM: leaf.Chain, PrivateKeyPEM: string(leaf.Key), Service: leaf.Service, ServiceURI: leaf.URI,
				ValidAfter: leaf.ValidAfter, ValidBefore: leaf.ValidBefore, CreateIndex: leaf.Index, ModifyIndex: leaf.Index,
			}, nil
		}
	}
}

// currentLeaf returns the old leaf beside the error if the servers cannot be reached.
func (a *API) currentLeaf(ctx context.Context, token model.Secret, service string) (leaf *connect.Leaf, rootsIndex uint64, err error) {
	// Others may come to wait on the same signing, so it does not end with this request.
	patience, ctx := time.Minute, context.WithoutCancel(ctx)
	if leaf = a.leaves.Cached(service); leaf != nil {
		patience = leafPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var roots struct{ ActiveRootID string }
	if rootsIndex, err = a.ask(ctx, "", rootsPath, nil, &roots); err != nil {
		return leaf, 0, err
	}
	leaf, err = a.leaves.Get(service, roots.ActiveRootID, func(request connect.Request) (signed connect.Signed, err error) {
		_, err = a.ask(ctx, token, signPath, request, &signed)
		return signed, err
	})
	return leaf, rootsIndex, err
}

// awaitRenewal reports, before the context ends, that it is time to look at a leaf again.
func (a *API) awaitRenewal(ctx context.Context, leaf *connect.Leaf, rootsIndex uint64, failed bool) bool {
	if !failed {
		untilDue, cancel := context.WithDeadline(ctx, leaf.RenewAt)
		defer cancel()
		_, err := a.ask(untilDue, "", fmt.Sprintf("%s?index=%d", rootsPath, rootsIndex), nil, new(struct{}))
		failed = err != nil && untilDue.Err() == nil
	}
	if failed {
		retry.Sleep(ctx, leafRetry)
	}
	return ctx.Err() == nil
}
