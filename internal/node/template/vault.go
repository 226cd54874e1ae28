package template

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/node/vaulttoken"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/vault"
)

// staticInterval is how often a secret with no end of its own is read again.
const staticInterval = 5 * time.Minute

// A lease is an answer of Vault's and how long it is good for. Its field names are a stored format.
type lease struct {
	Answer  render.Answer
	Token   digest // of the one that got it, with which it ends
	Expires model.Instant
}

// A vaultWatch follows one query with one token.
type vaultWatch struct {
	*watch
	scope *runner.Scope
	vault *vault.Client
	token vault.Token
}

// followVault starts over with each of the task's tokens.
func (w *watch) followVault(ctx context.Context, s *runner.Scope) {
	defer s.Forget(w.leaseFile())
	holder := vaulttoken.Of(s)
	for ctx.Err() == nil && holder != nil {
		secret, changed := holder.Token()
		withToken, stop := context.WithCancel(ctx)
		var following sync.WaitGroup
		if secret != "" {
			token := vault.Token{Secret: secret, Namespace: holder.Namespace}
			following.Go(func() { vaultWatch{w, s, holder.Vault, token}.follow(withToken) })
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
		stop()
		following.Wait()
	}
}

func (w vaultWatch) follow(ctx context.Context) {
	pauses := retry.Pauses()
	for held := w.recall(); ctx.Err() == nil; held = (lease{}) {
		var err error
		if held.Answer.Status == 0 {
			held, err = w.obtain(ctx)
		}
		if err != nil {
			w.fail(err)
			retry.Sleep(ctx, pauses.NextBackOff())
			continue
		}
		w.publish(held.Answer)
		// A token need not be allowed to learn what kind of engine a path has.
		if held.Answer.Status >= 400 && !strings.HasPrefix(w.query.Path, "/v1/sys/internal/ui/mounts/") {
			retry.Sleep(ctx, pauses.NextBackOff())
			continue
		}
		pauses.Reset()
		w.hold(ctx, held)
	}
}

func (w vaultWatch) obtain(ctx context.Context) (lease, error) {
	asked := model.Now()
	status, body, err := w.vault.Ask(ctx, w.token, w.query.Path, []byte(w.query.Body))
	if err != nil {
		return lease{}, err
	}
	held := lease{render.Answer{Status: status, Body: body}, sha256.Sum256([]byte(w.token.Secret)), asked.Add(staticInterval)}
	if secret := held.secret(); status == http.StatusOK && secret != nil {
		secret.RequestID = "" // or no two answers would be the same
		if held.Answer.Body, err = json.Marshal(secret); err != nil {
			return lease{}, err
		}
		held.Expires = asked.Add(lifetime(secret))
	}
	w.remember(held)
	return held, nil
}

// secret is nil if the answer holds none.
func (l lease) secret() *api.Secret {
	secret, _ := api.ParseSecret(bytes.NewReader(l.Answer.Body))
	return secret
}

// lifetime knows the ways in which Vault's engines say when a secret ends.
func lifetime(secret *api.Secret) time.Duration {
	number := func(name string) time.Duration {
		value, _ := secret.Data[name].(json.Number)
		seconds, _ := value.Int64()
		return time.Duration(seconds) * time.Second
	}
	switch untilExpiration := time.Until(time.Unix(0, 0).Add(number("expiration"))); {
	case secret.Auth != nil && secret.Auth.LeaseDuration > 0:
		return time.Duration(secret.Auth.LeaseDuration) * time.Second
	case secret.LeaseID == "" && secret.Data["certificate"] != nil && untilExpiration > 0:
		return untilExpiration
	case secret.LeaseID == "" && secret.Data["last_vault_rotation"] != nil: // a static role, which is not new any sooner
		return (number("ttl") + time.Second) * 5 / 4
	case secret.LeaseDuration > 0:
		return time.Duration(secret.LeaseDuration) * time.Second
	}
	return cmp.Or(number("secret_id_ttl"), staticInterval)
}

// hold renews a lease for as long as Vault will, and returns when it is time for another.
func (w vaultWatch) hold(ctx context.Context, held lease) {
	left := func() time.Duration { return held.Expires.Sub(model.Now()) }
	secret := held.secret()
	for renewable(secret) && left() > time.Second && retry.Sleep(ctx, max(left()/3, time.Second)) {
		asked := model.Now()
		granted, err := w.vault.RenewLease(ctx, w.token, secret)
		if errors.Is(err, vault.ErrRefused) {
			if strings.Contains(err.Error(), "permission denied") { // it is good until it runs out
				break
			}
			return
		} else if err != nil {
			continue
		}
		held.Expires = asked.Add(granted)
		if w.remember(held); granted < lifetime(secret)/2 { // its maximum is near
			break
		}
	}
	// At 80 to 90% of what is left, so that tasks that started together drift apart.
	retry.Sleep(ctx, max(time.Duration(float64(left())*(0.8+rand.Float64()/10)), time.Second/2))
}

func renewable(secret *api.Secret) bool {
	return secret != nil && (secret.Renewable && secret.LeaseID != "" || secret.Auth != nil && secret.Auth.Renewable)
}

func (w *watch) leaseFile() string {
	return fmt.Sprintf("lease-%x.json", sha256.Sum256([]byte(w.query.Path+" "+w.query.Body)))
}

// remember stores what Vault would make anew if it were asked again, so that a restart of the agent changes no credentials.
func (w vaultWatch) remember(held lease) {
	if secret := held.secret(); held.Answer.Status < 400 && (w.query.Body != "" || secret != nil && secret.LeaseID != "") {
		w.scope.Remember(w.leaseFile(), held)
	}
}

func (w vaultWatch) recall() (held lease) {
	if !w.scope.Recall(w.leaseFile(), &held) || held.Token != sha256.Sum256([]byte(w.token.Secret)) || held.Expires <= model.Now() {
		return lease{}
	}
	return held
}
