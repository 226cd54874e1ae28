package engine

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
)

// A Spec describes a container to create.
type Spec struct {
	container.Config
	HostConfig       container.HostConfig
	NetworkingConfig network.NetworkingConfig
	MacAddress       string `json:",omitempty"` // as engines before API 1.44 take it
}

// A Container is what muster reads of one. It is no more, since engines differ in the rest.
type Container struct {
	ID, Image string
	State     struct {
		Status                string
		Running, OOMKilled    bool
		Pid, ExitCode         int
		StartedAt, FinishedAt time.Time
	}
	Config struct {
		StopSignal string
		Labels     map[string]string
	}
	NetworkSettings struct {
		SandboxKey string
		Networks   map[string]struct{ IPAddress, GlobalIPv6Address string }
	}
}

// Unstarted reports whether the container has never run.
func (c Container) Unstarted() bool { return c.State.Status == "created" }

// Ended reports whether the container has run and does no longer.
func (c Container) Ended() bool {
	return !c.Unstarted() && !c.State.Running && c.State.Status != "paused" && c.State.Status != "stopping"
}

// A Summary is a container in a list.
type Summary struct {
	ID, State string
	Created   int64
	Labels    map[string]string
}

// Create makes a container and returns its ID.
func (c *Client) Create(ctx context.Context, name string, spec *Spec) (string, error) {
	var created struct{ ID string }
	err := c.call(ctx, http.MethodPost, "/containers/create", url.Values{"name": {name}}, spec, &created)
	return created.ID, err
}

// Start starts a container, unless it is running.
func (c *Client) Start(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodPost, "/containers/"+id+"/start", nil, nil, nil)
}

// Inspect describes a container, by its ID or name.
func (c *Client) Inspect(ctx context.Context, id string) (Container, error) {
	return get[Container](ctx, c, "/containers/"+id+"/json", nil)
}

// List returns the containers that have a label, running or not.
func (c *Client) List(ctx context.Context, label string) ([]Summary, error) {
	return get[[]Summary](ctx, c, "/containers/json", url.Values{"all": {"1"}, "filters": {filters(map[string][]string{"label": {label}})}})
}

// Signal signals a container's first process.
func (c *Client) Signal(ctx context.Context, id, signal string) error {
	return c.call(ctx, http.MethodPost, "/containers/"+id+"/kill", url.Values{"signal": {signal}}, nil, nil)
}

// Remove kills and removes a container with its anonymous volumes, if it is there.
func (c *Client) Remove(ctx context.Context, id string) error {
	// Podman would wait for a running container, were it not for t.
	err := c.call(ctx, http.MethodDelete, "/containers/"+id, url.Values{"force": {"1"}, "v": {"1"}, "t": {"0"}}, nil, nil)
	if Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// Stats measures a container, without waiting for a second sample.
func (c *Client) Stats(ctx context.Context, id string) (container.StatsResponse, error) {
	return get[container.StatsResponse](ctx, c, "/containers/"+id+"/stats", url.Values{"stream": {"0"}, "one-shot": {"1"}})
}
