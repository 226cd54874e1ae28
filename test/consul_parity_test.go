package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/test/differential"
)

// twinConsul configures Consul and muster alike.
const twinConsul = `
node_name          = "twin-agent"
node_id            = "aaaaaaaa-0000-4000-8000-000000000001"
primary_datacenter = "dc1"
encrypt            = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
node_meta { rack = "r1" }
connect { enabled = true }
acl { enabled = true, default_policy = "deny", tokens { master = "${root}", agent = "${root}" } }
`

func TestRepliesAreConsuls(t *testing.T) {
	t.Parallel()
	installed(t, "consul")
	const root = "bbbbbbbb-0000-4000-8000-000000000001"
	config := strings.ReplaceAll(twinConsul, "${root}", root)
	side := func(url string) *differential.Side {
		return &differential.Side{URL: url, Vars: map[string]string{"root": root, "none": "cccccccc-0000-4000-8000-000000000001"}}
	}
	muster := side(startConsul(t, loneConsul+strings.Replace(config, "master", "initial_management", 1)).URL)
	consul := side(startRealConsul(t, config+fmt.Sprintf("ports { serf_wan = %d }", unusedPorts(t, 1)[0])))
	consul.Wrapping = regexp.MustCompile(`^(Bad request: |.*1 error occurred:\n\t\* |Request decoding failed: |Invalid prepared query: |failed (inserting node|compiling template): )+`)
	if err := differential.Run(t.Context(), "testdata/parity/consul.txtar", "testdata/parity/consul.differences", consul, muster); err != nil {
		t.Error(err)
	}
}

func TestConsulsOwnCLI(t *testing.T) {
	t.Parallel()
	runWithPeer(t, "consul", "testdata/parity/consul_cli")
}
