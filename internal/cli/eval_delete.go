package cli

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/nomad/api"
)

func evalDelete(c *remoteCall) func() error {
	var request api.EvalDeleteRequest
	c.Flags.StringVar(&request.Filter, "filter", "", "Delete all that match this `expression`.")
	yes := c.Flags.Bool("yes", false, "Do not ask before deleting by a filter.")
	return func() error {
		switch {
		case (request.Filter == "") == (len(c.Args) == 0):
			return errors.New("give either an evaluation or -filter")
		case len(c.Args) > 0:
			eval, err := c.findEval(c.Args[0])
			if err != nil {
				return err
			}
			request.EvalIDs = []string{eval.ID}
		case !*yes:
			// A deletion reaches into every namespace, so the count must too.
			matches, _, err := c.api.Evaluations().Count(&api.QueryOptions{Filter: request.Filter, Namespace: api.AllNamespacesNamespace})
			if err != nil {
				return err
			}
			if !c.confirm(fmt.Sprintf("Delete up to %s?", english.Plural(matches.Count, "evaluation", ""))) {
				return errors.New("nothing was deleted; answer yes, or give -yes")
			}
		}
		response, _, err := c.api.Evaluations().DeleteOpts(&request, nil)
		if err != nil {
			return fmt.Errorf("deleting evaluations: %w", err)
		}
		// Only a deletion by filter is counted in the answer.
		c.Out.Linef("Successfully deleted %s", english.Plural(max(response.Count, len(request.EvalIDs)), "evaluation", ""))
		return nil
	}
}
