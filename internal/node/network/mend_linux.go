package network

import (
	"errors"
	"io"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Reloading a machine's firewall usually deletes every table. Without the bridge's, no port
// is mapped, no name resolves, and nothing keeps a task from the machine's loopback.

// watchTables calls a function whenever a table of nftables may have been deleted, until it is closed.
func watchTables(deleted func()) (_ io.Closer, run func(), _ error) {
	const tableDeleted = unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_DELTABLE
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	return conn, func() {
		for {
			events, err := conn.Receive()
			if errors.Is(err, unix.ENOBUFS) || slices.ContainsFunc(events, func(e netlink.Message) bool { return e.Header.Type == tableDeleted }) {
				deleted()
			} else if err != nil {
				return
			}
		}
	}, err
}

// writeRules makes the machine's rules all that they should be. The caller has the lock.
func (b *bridge) writeRules() error {
	err := b.firewall.install()
	if err == nil {
		err = b.takeStock()
	}
	if err != nil {
		return err
	}
	if b.dns.IsValid() {
		err = b.firewall.sendDNS(b.dns)
	}
	for _, l := range b.members {
		err = errors.Join(err, b.mapPorts(l))
	}
	if err := b.firewall.admit(); err != nil {
		b.host.Logger.Warn("cannot have iptables let the bridge's traffic pass", "error", err)
	}
	return err
}

func (b *bridge) mend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.claim == nil {
		return
	}
	if err := b.writeRules(); err != nil {
		b.host.Logger.Error("cannot restore the bridge's rules after a change of the firewall", "error", err)
	}
}
