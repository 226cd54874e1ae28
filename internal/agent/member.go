package agent

import (
	"context"
	"fmt"
	"net"

	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/transport"
	"github.com/muster/muster/internal/version"
)

// startMember makes the agent a client that takes no work.
func (a *Agent) startMember(ctx context.Context) (err error) {
	cfg, joining := a.config, &a.config.Server
	address := cfg.Advertise.Serf
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	a.serversACLs.recall(cfg.DataDir)
	if a.member, err = member.Start(member.Config{
		Self:   model.Introduction{Name: cfg.Name, Address: address, Port: uint16(cfg.Ports.Serf), NodeID: cfg.Consul.NodeID, Version: version.Consul},
		Region: cfg.Region, Dir: cfg.DataDir, RejoinAfterLeave: joining.RejoinAfterLeave, API: a.client(consulapi.FaceName), Logger: a.logger,
		Guard: a.followACLs,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return a.credentials.Dial(ctx, address, transport.NodeLink)
		},
	}); err != nil {
		return err
	}
	a.undo = append(a.undo, a.member.Close)
	if len(joining.StartJoin) > 0 {
		if err := a.member.Find(ctx, joining.StartJoin); err != nil {
			return fmt.Errorf("no server of start_join answers: %w", err)
		}
	}
	a.member.KeepJoining(joining.RetryJoin, joining.RetryInterval, joining.RetryMax, a.fail)
	return nil
}

// link is the way to the servers of an agent that is not one.
func (a *Agent) link() *nodelink.Client {
	if a.member != nil {
		return a.member.Link()
	}
	return a.node.Link()
}
