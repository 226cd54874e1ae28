package transport

import (
	"context"
	"errors"
	"net"
)

// Credentials are how an agent proves itself to other agents and checks them.
// Every connection between agents is made through them. Nil ones speak plain TCP.
type Credentials struct {
	Region string // the agent's own
}

// Dial connects to the RPC address of a server in the agent's own region.
func (c *Credentials) Dial(ctx context.Context, address string, protocol Protocol) (net.Conn, error) {
	return c.DialRegion(ctx, "", address, protocol)
}

// DialRegion connects to the RPC address of a server in a region; "" is the agent's own.
func (c *Credentials) DialRegion(ctx context.Context, _, address string, protocol Protocol) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(protocol)}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
