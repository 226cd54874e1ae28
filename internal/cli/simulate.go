package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/transport"
)

// maxSimulated is far above what one process can connect, and refuses a slip of the finger.
const maxSimulated = 1_000_000

func simulateCommands() []command.Command {
	return []command.Command{
		{Name: "simulate", Summary: "Try a cluster at scale without the machines"},
		{
			Name: "simulate nodes", Args: "[FILE]", Define: simulateNodes,
			Summary: "Connect nodes that run nothing",
			Help: "They report whatever is placed on them as running, until interrupted, so never add them to a cluster " +
				"with real work. FILE is a JSON array of nodes in the form of GET /v1/node/ID.",
		},
	}
}

func simulateNodes(c *command.Call) func() error {
	addresses := c.Flags.String("servers", "127.0.0.1:4647", "The servers' RPC `addresses`, between commas. By default 127.0.0.1:4647.")
	count := c.Flags.Int("count", 0, "Make up this `number` of nodes instead of reading FILE.")
	registerOnly := c.Flags.Bool("register-only", false, "Exit once the nodes are registered. They go down when their heartbeats are missed.")
	files := config.TLS{VerifyServerHostname: true}
	c.Flags.StringVar(&files.CAFile, "ca-cert", "", "Connect with TLS, and trust the authorities in this PEM `file`.")
	c.Flags.StringVar(&files.CertFile, "client-cert", "", "Present the clients' shared certificate in this PEM `file`.")
	c.Flags.StringVar(&files.KeyFile, "client-key", "", "The PEM `file` with that certificate's key.")

	load := func() ([]simulate.Node, error) {
		switch {
		case (len(c.Args) > 0) == (*count != 0):
			return nil, errors.New("give either FILE or -count")
		case *count < 0 || *count > maxSimulated:
			return nil, fmt.Errorf("-count must be between 1 and %d", maxSimulated)
		case *count > 0:
			return simulate.Generate(*count), nil
		}
		file, err := input.Read(c, c.Args[0])
		if err != nil {
			return nil, err
		}
		nodes, err := simulate.Load(file.Body)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		if ignored := simulate.Ignored(file.Body); len(ignored) > 0 {
			c.Warn(fmt.Sprintf("%s: these fields have no effect: %s", file.Name, strings.Join(ignored, ", ")))
		}
		return nodes, nil
	}
	return func() error {
		nodes, err := load()
		if err != nil {
			return err
		}
		servers := simulate.Servers{Addresses: strings.Split(*addresses, ",")}
		if servers.Credentials, err = nodeCredentials(&files); err != nil {
			return err
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		if !*registerOnly {
			return simulate.Run(ctx, servers, nodes, slog.New(slog.NewTextHandler(c.Err, nil)))
		}
		if err := simulate.Register(ctx, servers, nodes); err != nil {
			return err
		}
		c.Out.Linef("Registered %d nodes", len(nodes))
		return nil
	}
}

// nodeCredentials are those of a node in the region that its certificate names, or nil without any files.
func nodeCredentials(files *config.TLS) (*transport.Credentials, error) {
	switch paths := []string{files.CAFile, files.CertFile, files.KeyFile}; {
	case slices.Max(paths) == "":
		return nil, nil
	case slices.Contains(paths, ""):
		return nil, errors.New("give all of -ca-cert, -client-cert and -client-key, or none")
	}
	trust, err := pki.FromFiles(files)
	if err != nil {
		return nil, err
	}
	return transport.NewCredentials(transport.Identify(trust.Certificate.Leaf, "").Region, trust, slog.New(slog.DiscardHandler)), nil
}
