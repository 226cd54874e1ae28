package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// A leftover is an object that both ends once agreed on, and that the source has since deleted.
type leftover struct {
	kind string
	*object
}

// abandon deals with an object that only the destination has. Data stays, since it may be in use there.
// What grants access has to go, or a token that was revoked at the source would still let its holder in.
func (c *copier) abandon(k kind, have *object, last string) {
	gone := func(why string) {
		c.report.add(Result{k.name, have.name, Gone, []string{"the source no longer has it, " + why}})
	}
	switch {
	case last == "" || have.inUse != "" || k.name == jobKind: // a job is purged there to be started here
	case k.part != aclPart:
		if have.digest == last {
			gone("and a copy deletes no data: delete it at the destination too")
		}
	case have.alias != "" && have.alias == c.to.address.Token:
		gone("but this run uses it at the destination: copy again with another management token")
	case have.digest != last && !c.Overwrite:
		gone("but it has been changed at the destination; -overwrite revokes it")
	default:
		c.leftovers = append(c.leftovers, leftover{k.name, have})
	}
}

// revoke deletes the leftovers, each before those that it refers to.
func (c *copier) revoke(ctx context.Context) error {
	if len(c.leftovers) == 0 {
		return nil
	}
	// Consul says the same of a token that is gone as it does to a reader whose own token is.
	if err := c.from.checkSeesAll(ctx); err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}
	for _, l := range slices.Backward(c.leftovers) {
		result := Result{l.kind, l.name, Revoked, []string{"the source has deleted it"}}
		if !c.DryRun {
			switch _, err := c.to.send(ctx, c.to.writer, http.MethodDelete, l.path, nil, nil); {
			case errors.Is(err, errNoAnswer):
				return err
			case err != nil:
				result.Outcome, result.Notes = Gone, []string{"the source no longer has it, and the destination would not delete it: " + err.Error()}
			default:
				delete(c.pairing.digests(l.kind), l.id)
			}
		}
		c.report.add(result)
	}
	return nil
}
