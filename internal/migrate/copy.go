package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/jobspec"
)

// CopyOptions direct a copy.
type CopyOptions struct {
	Record      string   // the file in which runs remember what they copied
	Only        []string // of Parts; none for all
	DryRun      bool
	Overwrite   bool // also what has changed at the destination, unless it is in use there
	WithoutACLs bool // allow a destination that has none, though the source does

	// Progress is told, by one goroutine at a time, how many objects of a kind have been dealt with.
	Progress func(kind string, done int)
}

// Copy brings each route's destination up to date with its source. It starts no job, and deletes only the access that the source has revoked.
// Along with an error, the report says how far it came.
func Copy(ctx context.Context, routes []Route, options CopyOptions) (report *Report, err error) {
	report = new(Report)
	for _, part := range options.Only {
		if !slices.Contains(Parts(), part) {
			return report, fmt.Errorf("there is no part %q: the parts are %s", part, strings.Join(Parts(), ", "))
		}
	}
	record, err := loadRecord(options.Record)
	if err != nil {
		return report, err
	}
	var copiers []*copier
	for _, route := range routes { // all are checked before anything is written
		c := &copier{CopyOptions: options, report: report, amiss: map[reference]bool{}}
		if c.from, c.to, err = route.connect(ctx); err != nil {
			return report, err
		}
		if c.from.acls && !c.to.acls && !options.WithoutACLs {
			return report, fmt.Errorf("%s has ACLs on and %s has not, so the copy would be open to all: turn them on, or pass -without-acls",
				c.from.address.URL, c.to.address.URL)
		}
		c.pairing, copiers = record.of(c.from, c.to.reader), append(copiers, c)
	}
	if !options.DryRun {
		if err := record.save(options.Record); err != nil {
			return report, err
		}
		defer func() { err = errors.Join(err, record.save(options.Record)) }()
	}
	for _, c := range copiers {
		if err := c.run(ctx); err != nil {
			return report, err
		}
	}
	return report, nil
}

// A copier is one route's run.
type copier struct {
	CopyOptions
	from    *reader
	to      *destination
	pairing *pairing
	report  *Report
	amiss   map[reference]bool // what the destination lacks, or has in another form

	leftovers []leftover // to be revoked, once nothing that stays refers to them

	seen map[string]bool // the IDs of the present kind, at either end
	mu   sync.Mutex
	done int
}

func (c *copier) run(ctx context.Context) error {
	notes, err := otherSites(ctx, c.from)
	if err != nil {
		return err
	}
	c.report.Notes = append(c.report.Notes, notes...)
	for _, k := range c.from.program.kinds() {
		if len(c.Only) > 0 && !slices.Contains(c.Only, k.part) || k.part == aclPart && (!c.from.acls || !c.to.acls) {
			continue
		}
		if err := c.copyKind(ctx, k); err != nil {
			return fmt.Errorf("copying %s: %w", k.name, err)
		}
	}
	if c.from.acls && !c.to.acls {
		c.report.Notes = append(c.report.Notes, fmt.Sprintf("%s's policies, roles and tokens are not copied, since the destination has ACLs off", c.from.program))
	}
	if err := c.revoke(ctx); err != nil {
		return fmt.Errorf("revoking what the source has deleted: %w", err)
	}
	return nil
}

func (c *copier) copyKind(ctx context.Context, k kind) error {
	c.done, c.seen = 0, map[string]bool{}
	c.advance(k, 0)
	pages, err := k.split(ctx, c.from, c.to.reader)
	for _, page := range pages {
		if err == nil {
			err = c.copyPage(ctx, k, page)
		}
	}
	if err == nil { // what has gone from both ends is new if it comes back
		maps.DeleteFunc(c.pairing.digests(k.name), func(id, _ string) bool { return !c.seen[id] })
	}
	return err
}

func (c *copier) advance(k kind, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done += by; c.Progress != nil {
		c.Progress(k.name, c.done)
	}
}

// A step is one object's way through a run.
type step struct {
	want, have *object // at the source, and at the destination if it is there
	outcome    Outcome
	why        []string
}

func (s *step) writes() bool { return s.outcome == Created || s.outcome == Updated }

func (s *step) refuse(err error) { s.outcome, s.why = Refused, jobspec.Problems(err) }

func (c *copier) copyPage(ctx context.Context, k kind, list lister) error {
	wanted, err := list(ctx, c.from)
	if err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}
	var held holdings
	if !k.stays {
		if held, err = readHoldings(ctx, c.to, list); err != nil {
			return err
		}
	}
	for _, o := range slices.Concat(wanted, held.all) {
		c.seen[o.id] = true
	}
	digests, steps := c.pairing.digests(k.name), make([]*step, len(wanted))
	for i, want := range wanted {
		steps[i] = c.plan(want, held.match(want), digests[want.id])
	}
	if c.DryRun {
		c.advance(k, len(steps))
	} else if err := c.write(ctx, k, list, steps, digests); err != nil {
		return err
	}
	for _, s := range steps {
		c.conclude(k, s, digests)
	}
	for _, have := range held.unmatched(steps) {
		c.abandon(k, have, digests[have.id])
	}
	return nil
}

func (c *copier) plan(want, have *object, last string) *step {
	outcome, why := decide(want, have, last, c.Overwrite)
	s := &step{want: want, have: have, outcome: outcome}
	if why != "" {
		s.why = []string{why}
	}
	if want.refusal != nil {
		s.refuse(want.refusal)
	}
	if i := slices.IndexFunc(want.needs, func(r reference) bool { return c.amiss[r] }); i >= 0 && s.writes() {
		s.refuse(fmt.Errorf("it refers to %q of the %s, which could not be copied", want.needs[i].name, want.needs[i].kind))
	}
	return s
}

// decide compares an object with the destination's, which may be nil, and with its digest at the last copy, which may be "".
func decide(want, have *object, last string, overwrite bool) (_ Outcome, why string) {
	differs := Conflict
	if want.digest == last {
		differs = Kept
	}
	switch {
	case want.refusal != nil:
		return Refused, ""
	case want.skip != "":
		return Skipped, want.skip
	case have == nil && (last == "" || overwrite):
		return Created, ""
	case have == nil:
		return differs, "it has been deleted at the destination since it was copied; -overwrite brings it back"
	case equal(want, have):
		return Unchanged, ""
	case have.inUse != "":
		return differs, have.inUse
	case overwrite || last != "" && have.digest == last || last == "" && have.stock:
		return Updated, ""
	case last == "":
		return Conflict, "the destination has another version, which no run on record has copied; -overwrite replaces it"
	case differs == Conflict:
		return Conflict, "both ends have changed it since it was copied; -overwrite takes the source's"
	}
	return Kept, "it has been changed at the destination since it was copied; -overwrite takes the source's"
}

func equal(want, have *object) bool {
	return have != nil && (want.digest == have.digest || want.id != have.id && want.rights != "" && want.rights == have.rights)
}

// write makes the changes, and reads them back, so that nothing counts as copied that the destination has taken only in part.
func (c *copier) write(ctx context.Context, k kind, list lister, steps []*step, digests map[string]string) error {
	err := inParallel(ctx, steps, func(ctx context.Context, _ int, s *step) error {
		defer c.advance(k, 1)
		if !s.writes() {
			return nil
		}
		err := s.want.write(ctx, c.to, s.have)
		if errors.Is(err, errNoAnswer) {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			s.refuse(err)
		} else { // now, in case the run ends before the page does
			digests[s.want.id] = s.want.digest
		}
		return nil
	})
	if err != nil || !slices.ContainsFunc(steps, (*step).writes) {
		return err
	}
	held, err := readHoldings(ctx, c.to, list)
	for _, s := range steps {
		if err == nil && s.writes() && !equal(s.want, held.match(s.want)) {
			s.refuse(errors.New("it was written, but does not read back the same: compare the two ends"))
			delete(digests, s.want.id)
		}
	}
	return err
}

func (c *copier) conclude(k kind, s *step, digests map[string]string) {
	switch s.outcome {
	case Unchanged:
		digests[s.want.id] = s.want.digest
	case Conflict, Refused:
		c.amiss[reference{k.name, s.want.name}] = true
	}
	if s.writes() {
		s.why = append(s.why, s.want.notes...)
	}
	if s.want.withheld != "" && (s.have == nil || s.have.withheld == "") {
		if s.why = append(s.why, s.want.withheld); s.writes() || s.outcome == Unchanged {
			s.outcome = Incomplete
		}
	}
	c.report.add(Result{k.name, s.want.name, s.outcome, s.why})
}

// holdings are the destination's objects of one page.
type holdings struct {
	all           []*object
	byID, byAlias map[string]*object
}

func readHoldings(ctx context.Context, to *destination, list lister) (h holdings, err error) {
	if h.all, err = list(ctx, to.reader); err != nil {
		return h, fmt.Errorf("reading the destination: %w", err)
	}
	h.byID, h.byAlias = map[string]*object{}, map[string]*object{}
	for _, o := range h.all {
		if h.byID[o.id] = o; o.alias != "" {
			h.byAlias[o.alias] = o
		}
	}
	return h, nil
}

func (h holdings) match(want *object) *object { return cmp.Or(h.byID[want.id], h.byAlias[want.alias]) }

func (h holdings) unmatched(steps []*step) []*object {
	matched := map[*object]bool{}
	for _, s := range steps {
		matched[s.have] = true
	}
	return slices.DeleteFunc(slices.Clone(h.all), func(o *object) bool { return matched[o] })
}

// otherSites tells of the regions or datacenters that a run does not reach.
func otherSites(ctx context.Context, from *reader) ([]string, error) {
	path, sites := "/v1/regions", "regions"
	if from.program == Consul {
		path, sites = "/v1/catalog/datacenters", "datacenters"
	}
	names, err := get[[]string](ctx, from, path)
	if len(names) < 2 {
		return nil, err
	}
	return []string{fmt.Sprintf("%s has the %s %s, and a run reads only that of %s: repeat it with an agent of each",
		from.program, sites, strings.Join(names, ", "), from.address.URL)}, nil
}
