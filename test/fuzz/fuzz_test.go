// Package fuzz feeds arbitrary input to the decoders that can be reached from outside their packages.
// None may panic, hang or exhaust the memory. docs/guarantees.md lists the other targets.
package fuzz

import (
	"bytes"
	"encoding/binary"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/nodelink"
)

// fuzzText starts from each seed, which has to be accepted so that it leads somewhere.
func fuzzText(f *testing.F, decode func(string) error, seeds ...string) {
	for _, seed := range seeds {
		require.NoError(f, decode(seed))
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, text string) { _ = decode(text) })
}

func errorOf[T any](_ T, err error) error { return err }

// loader reads a text as an agent's one file of configuration.
func loader(f *testing.F, flags func(*flag.FlagSet) config.Load, option string) func(string) error {
	dir := f.TempDir()
	return func(text string) error {
		path, set := filepath.Join(dir, "agent.hcl"), flag.NewFlagSet("agent", flag.ContinueOnError)
		if len(text) > 0 && text[0] == '{' {
			path = filepath.Join(dir, "agent.json")
		}
		load := flags(set)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		if err := set.Parse([]string{option, path, "-data-dir", dir, "-bind", "127.0.0.1"}); err != nil {
			return err
		}
		_, _, err := load()
		return err
	}
}

func FuzzConfiguration(f *testing.F) {
	fuzzText(f, loader(f, func(set *flag.FlagSet) config.Load { return config.Flags(set, "nomad") }, "-config"),
		"server {\n enabled = true\n bootstrap_expect = 1\n heartbeat_grace = \"10s\"\n}\nports { http = 4646 }\nacl { enabled = true }",
		"client {\n enabled = true\n meta { a = \"b\" }\n reserved { reserved_ports = \"22,80-90\" }\n host_volume \"v\" { path = \"/\" }\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}",
		`{"server": [{"enabled": true, "bootstrap_expect": 1}], "telemetry": {"collection_interval": "1s"}}`)
}

func FuzzConsulConfiguration(f *testing.F) {
	fuzzText(f, loader(f, config.ConsulFlags, "-config-file"),
		"server = true\nbootstrap = true\ndns_config { service_ttl { \"*\" = \"5s\" } }\nacl { enabled = true, default_policy = \"deny\" }",
		`{"services": [{"name": "web", "port": 80, "checks": [{"ttl": "10s"}], "connect": {"sidecar_service": {}}}]}`)
}

func FuzzPolicy(f *testing.F) {
	fuzzText(f, func(text string) error { return errorOf(acl.Parse(text)) },
		"namespace \"a*\" {\n policy = \"read\"\n capabilities = [\"submit-job\"]\n variables {\n path \"x/*\" { capabilities = [\"read\"] }\n }\n}\nnode { policy = \"write\" }",
		`{"host_volume": {"v": {"policy": "read"}}, "agent": [{"policy": "deny"}]}`)
}

func FuzzConsulPolicy(f *testing.F) {
	fuzzText(f, func(text string) error { return errorOf(consulacl.Parse(text)) },
		"operator = \"read\"\nservice_prefix \"w\" {\n policy = \"write\"\n intentions = \"read\"\n}",
		`{"key_prefix": {"a/": {"policy": "list"}}, "acl": "write"}`)
}

func FuzzConfigEntry(f *testing.F) {
	fuzzText(f, func(text string) error {
		entry, err := configentry.Parse("entry", []byte(text))
		if err != nil {
			return err
		}
		return errorOf(configentry.Row(entry))
	}, "Kind = \"service-intentions\"\nName = \"db\"\nSources = [{ Name = \"web\", Action = \"allow\" }]",
		`{"Kind": "proxy-defaults", "Name": "global", "Config": {"protocol": "tcp"}}`)
}

func FuzzServiceID(f *testing.F) {
	fuzzText(f, func(text string) error { return errorOf(connect.ParseServiceID(text)) }, "spiffe://trust.consul/ns/default/dc/dc1/svc/web")
}

func FuzzBackup(f *testing.F) {
	backup, err := os.ReadFile("../testdata/formats/1/backup.snap")
	require.NoError(f, err)
	fuzzText(f, func(text string) error { return errorOf(cluster.Inspect(bytes.NewReader([]byte(text)))) }, string(backup))
}

// replay is a connection that has only these bytes to give.
type replay struct {
	net.Conn
	from io.Reader
}

func (r replay) Read(p []byte) (int, error)    { return r.from.Read(p) }
func (replay) SetReadDeadline(time.Time) error { return nil }

func packed(f *testing.F, message msgp.Marshaler) []byte {
	b, err := message.MarshalMsg(nil)
	require.NoError(f, err)
	return b
}

func someAlloc() *model.Alloc {
	return &model.Alloc{ID: model.ID{1}, Job: &model.JobVersion{JobSpec: model.JobSpec{TaskGroups: []*model.TaskGroup{{Name: "g"}}}}}
}

func FuzzNodeLink(f *testing.F) {
	f.Add(packed(f, &nodelink.Up{Hello: &nodelink.Hello{Protocol: 1, Held: []nodelink.Held{{Index: 1}}}, Reports: []model.AllocReport{{}}}))
	f.Add(packed(f, &nodelink.Down{Welcome: &nodelink.Welcome{Servers: []string{"s"}}, Allocs: model.Allocs{someAlloc()}}))
	f.Add([]byte("\x81\xa7Reports\x91\x81\xa5Tasks\xdd\xff\xff\xff\xff")) // four billion tasks, and none follows
	f.Fuzz(func(_ *testing.T, body []byte) {
		frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
		for _, message := range []msgp.Unmarshaler{new(nodelink.Up), new(nodelink.Down)} {
			_ = nodelink.Conn{Conn: replay{from: bytes.NewReader(frame)}}.Receive(message, time.Second)
		}
	})
}

// The input is a change to a sound file, since the file is too large to be mutated whole.
func FuzzNodeState(f *testing.F) {
	dir := f.TempDir()
	db, _, err := state.Open(dir, true)
	require.NoError(f, err)
	db.Start(func([]*state.Record, error) {})
	require.NoError(f, db.Save(&state.Record{Alloc: someAlloc()}).Wait())
	require.NoError(f, db.Close())
	sound, err := os.ReadFile(filepath.Join(dir, "node.db"))
	require.NoError(f, err)
	f.Add(uint(bytes.LastIndex(sound, []byte("Alloc"))), []byte("\xdd\xff\xff\xff\xff"))
	f.Add(uint(bytes.LastIndex(sound, []byte("TaskGroups"))), []byte("x"))
	f.Add(uint(bytes.LastIndex(sound, []byte("format"))-17), []byte("x")) // the length of the node's ID
	f.Fuzz(func(t *testing.T, at uint, change []byte) {
		dir, file := t.TempDir(), bytes.Clone(sound)
		copy(file[at%uint(len(file)):], change)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "node.db"), file, 0o600))
		if db, _, err := state.Open(dir, true); err == nil {
			db.Start(func([]*state.Record, error) {})
			require.NoError(t, db.Close())
		}
	})
}
