package engine

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Info describes an engine.
type Info struct {
	ServerVersion, OSType, Architecture string
	Runtimes                            map[string]struct{}
}

// Info asks the engine to describe itself.
func (c *Client) Info(ctx context.Context) (Info, error) { return get[Info](ctx, c, "/info", nil) }

// BridgeGateway is the host's address on the default bridge, or "".
func (c *Client) BridgeGateway(ctx context.Context) string {
	type network struct {
		IPAM struct{ Config []struct{ Gateway string } }
	}
	if bridge, err := get[network](ctx, c, "/networks/bridge", nil); err == nil && len(bridge.IPAM.Config) > 0 {
		return bridge.IPAM.Config[0].Gateway
	}
	return ""
}

// Deaths tells of each container with a label that ends from now on, until the engine goes away.
func (c *Client) Deaths(ctx context.Context, label string, died func(labels map[string]string), listening func()) error {
	stream, err := c.stream(ctx, http.MethodGet, "/events", url.Values{
		"filters": {filters(map[string][]string{"type": {"container"}, "event": {"die"}, "label": {label}})},
		"since":   {strconv.FormatInt(time.Now().Unix()-1, 10)}, // the engine answers before it subscribes
	}, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	listening()
	return each(stream, func(event struct {
		Actor struct{ Attributes map[string]string }
	}) error {
		died(event.Actor.Attributes)
		return nil
	})
}
