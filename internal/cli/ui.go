package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/muster/muster/internal/cli/command"
)

func uiCommands() []command.Command {
	return []command.Command{{
		Name: "ui", Args: "[ID]", Define: remote(openUI),
		Summary: "Open the web UI",
		Help:    "With the ID of a job, an allocation or a node, or the start of one, it opens that page.",
	}}
}

func openUI(c *remoteCall) func() error {
	authenticate := c.Flags.Bool("authenticate", false, "Sign the browser in with your token, by a one-time token.")
	showURL := c.Flags.Bool("show-url", false, "Print the address instead of opening it.")
	return func() (err error) {
		page := "/ui/"
		if len(c.Args) > 0 {
			if page, err = c.pageOf(c.Args[0]); err != nil {
				return err
			}
		}
		address, err := c.pageURL(page)
		if err != nil {
			return err
		}
		public, query := address.String(), address.Query()
		if *authenticate {
			once, _, err := c.api.ACLTokens().UpsertOneTimeToken(nil)
			if err != nil {
				return fmt.Errorf("getting a one-time token: %w", err)
			}
			query.Set("ott", once.OneTimeSecretID)
			address.RawQuery = query.Encode()
		}
		if *showURL {
			c.Out.Linef("URL for web UI: %s", address)
		} else {
			c.Out.Linef("Opening URL %q", public)
			openBrowser(address.String())
		}
		return nil
	}
}

func (c *remoteCall) pageOf(prefix string) (string, error) {
	found, _, err := c.api.Search().PrefixSearch(prefix, contexts.All, nil)
	if err != nil {
		return "", fmt.Errorf("looking for %q: %w", prefix, err)
	}
	jobs, allocs, nodes := found.Matches[contexts.Jobs], found.Matches[contexts.Allocs], found.Matches[contexts.Nodes]
	switch all := slices.Concat(jobs, allocs, nodes); {
	case len(all) == 0 || prefix == "":
		return "", noMatch{noun: "resource", prefix: prefix}
	case slices.Contains(jobs, prefix), len(all) == len(jobs):
		job, err := c.findJob(prefix)
		if err != nil {
			return "", err
		}
		return jobPage(job.Namespace, job.ID), nil
	case len(all) > 1:
		return "", fmt.Errorf("more than one ID starts with %q: %s", prefix, strings.Join(all, ", "))
	case len(allocs) == 1:
		return "/ui/allocations/" + allocs[0], nil
	}
	return "/ui/clients/" + nodes[0], nil
}

func jobPage(namespace, id string) string {
	return "/ui/jobs/" + url.PathEscape(id) + "@" + url.PathEscape(namespace)
}

func variablePage(v *api.Variable) string { return "/ui/variables/var/" + v.Path + "@" + v.Namespace }

// pageURL leaves out any password that the agent's address holds.
func (c *remoteCall) pageURL(page string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSuffix(c.config.Address, "/") + page)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("a browser cannot open %s: give the agent's HTTP address with -address", c.config.Address)
	}
	query := address.Query()
	if c.config.Region != "" {
		query.Set("region", c.config.Region)
	}
	if page == "/ui/jobs" {
		query.Set("namespace", cmp.Or(c.config.Namespace, api.DefaultNamespace))
	}
	address.User, address.RawQuery = nil, query.Encode()
	return address, nil
}

// uiFlag defines -ui, which opens that page once the command has succeeded, unless it has shown a more exact one.
func (c *remoteCall) uiFlag(page string) {
	c.page = page
	c.Flags.BoolVar(&c.wantsPage, "ui", false, "Open its page in the web UI too.")
}

// showPage opens a page if -ui asks for one. It tells of that on standard error, so that the output stays as it is.
func (c *remoteCall) showPage(page string) {
	if !c.wantsPage {
		return
	}
	c.wantsPage = false
	if address, err := c.pageURL(page); err != nil {
		c.Warn(err.Error())
	} else {
		c.Err.Linef("Opening URL %q", address)
		openBrowser(address.String())
	}
}
