package cli

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/model"
)

func joinTokenCommands() []command.Command {
	return []command.Command{
		{Name: "join-token", Summary: "Let machines join a cluster that issues its own certificates"},
		{
			Name: "join-token create", Define: remote(joinTokenCreate),
			Summary: "Print a token for \"agent -join-token\"",
			Help:    "Any number of machines can use it until it expires. It cannot be shown again.",
		},
		{Name: "join-token list", Define: remote(joinTokenList), Summary: "List the join tokens"},
		{
			Name: "join-token revoke", Args: "ID", Define: remote(joinTokenRevoke),
			Summary: "End a join token early", Help: "Machines that have joined with it stay.",
		},
	}
}

type joinToken struct {
	ID         string
	Role       model.JoinRole
	CreateTime time.Time
	ExpireTime time.Time
	Token      string `json:",omitempty"`
}

func joinTokenCreate(c *remoteCall) func() error {
	server := c.Flags.Bool("server", false, "Admit servers, which are given the cluster's keys, instead of nodes.")
	ttl := c.Flags.Duration("ttl", time.Hour, "Expire after this `duration`, by default 1h.")
	format := c.formatFlags()
	return func() error {
		request := struct{ Role, TTL string }{string(model.JoinAsNode), ttl.String()}
		if *server {
			request.Role = string(model.JoinAsServer)
		}
		var token joinToken
		if _, err := c.api.Raw().Write("/v1/join-tokens", request, &token, nil); err != nil {
			return fmt.Errorf("creating a join token: %w", err)
		}
		if format.Chosen() {
			return format.Print(c.Out, token)
		}
		c.Out.Linef("%s", token.Token)
		c.Err.Linef("Until %s, a %s can join with: %s agent -data-dir FOLDER -join-token TOKEN", output.Time(token.ExpireTime), token.Role, c.Program)
		return nil
	}
}

func (c *remoteCall) joinTokens(query *api.QueryOptions) (tokens []joinToken, meta *api.QueryMeta, err error) {
	meta, err = c.api.Raw().Query("/v1/join-tokens", &tokens, query)
	return tokens, meta, err
}

func (c *remoteCall) joinTokenTable(p *output.Printer, tokens []joinToken) {
	output.Table(p, tokens, func(r *output.Record, token joinToken) {
		r.Add("ID", c.id(token.ID))
		r.Add("Role", token.Role)
		r.Add("Created", c.age(token.CreateTime.UnixNano()))
		r.Add("Expires", c.age(token.ExpireTime.UnixNano()))
	})
}

func joinTokenList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	c.verboseFlag()
	return func() error { return printPage(c, format, query, c.joinTokens, c.joinTokenTable) }
}

func joinTokenRevoke(c *remoteCall) func() error {
	return func() error {
		token, err := finder[joinToken]{
			noun: "join token", list: c.joinTokens, table: c.joinTokenTable, uuid: true,
			id: func(token joinToken) string { return token.ID },
		}.find(c, c.Args[0])
		if err != nil {
			return err
		}
		if _, err := c.api.Raw().Delete("/v1/join-token/"+token.ID, nil, nil); err != nil {
			return fmt.Errorf("revoking the join token: %w", err)
		}
		c.Out.Linef("Revoked join token %q", c.id(token.ID))
		return nil
	}
}
