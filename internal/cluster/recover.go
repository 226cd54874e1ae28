package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/textfile"
)

// peersFile is where Nomad's procedures for a lost quorum put it.
const peersFile = "raft/peers.json"

// recoverQuorum replaces Raft's configuration with that in peers.json, if there is one, and deletes the file.
func (c *Cluster) recoverQuorum(settings *raft.Config) error {
	path := filepath.Join(c.config.Dir, peersFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	servers, err := parsePeers(content, c.disk.serverID)
	if err == nil {
		scratch := newMachine(store.New(), minBacklog, c.end)
		err = raft.RecoverCluster(settings, scratch, c.disk.log, c.disk.log, c.disk.snapshots, c.wire, raft.Configuration{Servers: servers})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	c.config.Logger.Warn("replaced the Raft configuration with that in peers.json", "servers", len(servers))
	return os.Remove(path)
}

func parsePeers(content []byte, self raft.ServerID) (servers []raft.Server, err error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, err
	}
	var peers []struct {
		ID       raft.ServerID `json:"id"`
		Address  string        `json:"address"`
		NonVoter bool          `json:"non_voter"`
	}
	if err := json.Unmarshal(text, &peers, model.JSON, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf(`it must be a list of {"id": ..., "address": ...}: %w`, err)
	}
	for _, peer := range peers {
		if _, _, err := net.SplitHostPort(peer.Address); err != nil {
			return nil, fmt.Errorf("the address of %q must be host:port, not %q", peer.ID, peer.Address)
		}
		server := raft.Server{ID: peer.ID, Address: raft.ServerAddress(peer.Address)}
		if peer.NonVoter {
			server.Suffrage = raft.Nonvoter
		}
		servers = append(servers, server)
	}
	if !slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == self }) {
		return nil, fmt.Errorf("it does not list this server, whose ID is %s", self)
	}
	return servers, nil
}
