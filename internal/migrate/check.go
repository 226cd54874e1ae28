package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
)

// A Verdict says how something fares in muster.
type Verdict string

// The verdicts.
const (
	Works       Verdict = "works"
	Differs     Verdict = "differs"
	Unchecked   Verdict = "unchecked" // there was too little to go by
	Unsupported Verdict = "unsupported"
)

var bestFirst = []Verdict{Works, Differs, Unchecked, Unsupported}

func (v Verdict) gravity() int { return slices.Index(bestFirst, v) }

func worse(a, b Verdict) Verdict { return bestFirst[max(a.gravity(), b.gravity(), 0)] }

// A Survey is the result of a check. It holds no secret and no value.
type Survey struct {
	Verdict  Verdict // the worst
	Kinds    []*Count
	Subjects []Subject // every file and job, and whatever else has a finding
	Skipped  []string  `json:",omitempty"` // files in folders that are neither jobs nor agents' configuration
}

// A Count is how many of one kind have each verdict.
type Count struct {
	Kind   string
	Counts map[Verdict]int
}

// A Subject is a file, or something in a cluster.
type Subject struct {
	Kind, Name string
	Verdict    Verdict
	Findings   []Finding `json:",omitempty"` // the worst first
}

// A Finding is one way in which a subject does not work as it is. Its message has the fix.
type Finding struct {
	Verdict Verdict
	Message string
}

func findings(verdict Verdict, messages ...string) (all []Finding) {
	for _, message := range messages {
		all = append(all, Finding{verdict, message})
	}
	return all
}

func (s *Survey) add(kind, name string, found []Finding) {
	slices.SortStableFunc(found, func(a, b Finding) int { return b.Verdict.gravity() - a.Verdict.gravity() })
	subject := Subject{kind, name, Works, found}
	for _, finding := range found {
		subject.Verdict = worse(subject.Verdict, finding.Verdict)
	}
	i := slices.IndexFunc(s.Kinds, func(c *Count) bool { return c.Kind == kind })
	if i < 0 {
		i, s.Kinds = len(s.Kinds), append(s.Kinds, &Count{kind, map[Verdict]int{}})
	}
	s.Kinds[i].Counts[subject.Verdict]++
	if s.Verdict = worse(s.Verdict, subject.Verdict); found != nil || kind == jobKind || strings.HasSuffix(kind, " files") {
		s.Subjects = append(s.Subjects, subject)
	}
}

// CheckCluster adds all that a copy would read of a running Nomad or Consul, and the agent that answers for it.
func (s *Survey) CheckCluster(ctx context.Context, program Program, address Address) error {
	from, err := openSource(ctx, program, address)
	if err != nil {
		return err
	}
	found, err := checkAgent(ctx, from)
	if err != nil {
		return fmt.Errorf("reading the agent's configuration: %w", err)
	}
	s.add(string(program)+" agents", from.address.URL, found)
	sites, err := otherSites(ctx, from)
	if err != nil {
		return err
	}
	s.add(string(program)+" clusters", from.address.URL, append(findings(Unchecked, sites...), findings(Differs, from.caveats()...)...))
	kinds := program.kinds()
	if program == Nomad {
		kinds = append(kinds,
			staying("CSI plugins", "", "/v1/plugins?type=csi", "muster has no CSI: mount the storage on the nodes, and use host volumes"),
			kind{name: "nodes", list: listClients})
	}
	for _, k := range kinds {
		if k.part == aclPart && !from.acls {
			continue
		}
		if err := s.checkKind(ctx, from, k); err != nil {
			return fmt.Errorf("reading %s: %w", k.name, err)
		}
	}
	return nil
}

func (r *reader) caveats() []string {
	if r.program == Consul && r.acls && !r.muster {
		return []string{"a task's templates read keys as the task itself, and not with the agent's token: " +
			"grant them in a policy named workload/*, workload/NAMESPACE or workload/NAMESPACE/JOB"}
	}
	return nil
}

func (s *Survey) checkKind(ctx context.Context, from *reader, k kind) error {
	pages, err := k.split(ctx, from)
	if err != nil {
		return err
	}
	for _, list := range pages {
		objects, err := list(ctx, from)
		if err != nil {
			return err
		}
		for _, o := range objects {
			found := append(findings(Unsupported, jobspec.Problems(o.refusal)...), findings(Differs, o.notes...)...)
			if o.withheld != "" {
				found = append(found, Finding{Differs, o.withheld})
			}
			s.add(k.name, o.name, found)
		}
	}
	return nil
}

// listClients tells of the devices that Nomad's nodes have. A driver matters only to a job that uses it, which says so itself.
func listClients(ctx context.Context, from *reader) (objects []*object, _ error) {
	nodes, err := listAll[*api.NodeListStub](ctx, from, "/v1/nodes?resources=true")
	for _, node := range nodes {
		o := &object{name: node.Name}
		if node.NodeResources != nil && len(node.NodeResources.Devices) > 0 {
			var devices []string
			for _, device := range node.NodeResources.Devices {
				devices = append(devices, device.ID())
			}
			o.refusal = errors.New("muster does not count devices (" + strings.Join(devices, ", ") + "): mark the node with meta, and pick it with a constraint")
		}
		objects = append(objects, o)
	}
	return objects, err
}
