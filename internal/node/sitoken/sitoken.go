// Package sitoken gives a Connect task the Consul token of its service's identity.
// The servers revoke it when the allocation ends, so the node has nothing to clean up.
package sitoken

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

const (
	file = "si_token"
	// requestTimeout bounds one try, which may be waiting for a server that will not return.
	requestTimeout = 20 * time.Second
)

// Hook writes the token to the task's secrets folder, and for a native task to its environment.
func Hook(servers *api.Client) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		task := s.Task().Name
		services := connect.ServicesOf(s.Alloc().TaskGroup(), task)
		if len(services) == 0 {
			return nil
		}
		// The private copy lets a restarted agent carry on without a server.
		token, err := s.Dir.ReadPrivate(task, file)
		if err != nil && !s.Resumed() {
			if token, err = obtain(ctx, servers, s); err != nil {
				return err
			}
		}
		if len(token) > 0 && slices.ContainsFunc(services, func(service *api.Service) bool { return service.Connect.Native }) {
			s.SetEnv(file, map[string]string{"CONSUL_HTTP_TOKEN": string(token)})
		}
		return nil
	}
}

func obtain(ctx context.Context, servers *api.Client, s *runner.Scope) ([]byte, error) {
	secret, err := Await(ctx, servers, connect.TokenRequest{AllocID: s.Alloc().ID, Task: s.Task().Name}, func(err error) {
		s.Note("Connect", fmt.Sprintf("Waiting for the servers to make a service identity token: %v", err))
	})
	token := []byte(secret)
	if err == nil && len(token) > 0 {
		err = s.WriteSecret(file, token)
	}
	if err == nil {
		err = s.Dir.WritePrivate(s.Task().Name, file, token)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot give the task its service identity token: %w", err)
	}
	return token, nil
}

// Await asks until the servers give the token, which is "" while Consul's ACLs are off, or refuse it for good.
// Asking again gives the same one.
func Await(ctx context.Context, servers *api.Client, request connect.TokenRequest, troubled func(error)) (model.Secret, error) {
	var reply connect.TokenReply
	err := retry.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err := servers.Raw().Write(connect.TokenPath, request, &reply, new(api.WriteOptions).WithContext(ctx))
		if refusal, ok := errors.AsType[api.UnexpectedResponseError](err); ok && refusal.StatusCode() == http.StatusBadRequest {
			return retry.Final(errors.New(refusal.Body()))
		}
		return err
	}, troubled)
	return model.Secret(reply.SecretID), err
}
