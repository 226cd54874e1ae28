package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/document"
)

// A Validator finds the faults that only an agent's own parts know of, such as those in its services and watches.
type Validator func(*config.Agent) error

// A configFile is an agent's configuration, or a part of one.
type configFile struct {
	path    string
	entries []document.Entry
	dialect config.Dialect // empty if both programs have all its settings
}

// readConfig tells whose a file is by how many of its settings each program knows. It is neither's, and nil, if most are unknown to both.
func readConfig(path string, text []byte) (*configFile, error) {
	entries, err := document.Parse(path, text)
	if err != nil {
		return nil, err
	}
	var nomad, consul fit
	for _, e := range entries {
		nomad.add(config.NomadDialect, e)
		consul.add(config.ConsulDialect, e)
	}
	file := &configFile{path: path, entries: entries}
	switch {
	case 2*max(nomad.known, consul.known) <= len(entries):
		return nil, nil
	case nomad.known-nomad.faults > consul.known-consul.faults:
		file.dialect = config.NomadDialect
	case nomad.known-nomad.faults < consul.known-consul.faults:
		file.dialect = config.ConsulDialect
	}
	return file, nil
}

// A fit counts a file's outermost settings that a program has, and the faults that it finds in the whole.
type fit struct{ known, faults int }

func (f *fit) add(dialect config.Dialect, e document.Entry) {
	f.known++
	_, found := config.CheckFragment(dialect, []document.Entry{e})
	for _, finding := range found {
		if finding.Verdict != config.Invalid {
			continue
		}
		if f.faults++; strings.EqualFold(finding.Setting, e.Name) || finding.Setting == "" {
			f.known--
			return
		}
	}
}

func (s *Survey) checkFolder(files []*configFile, validate Validator) {
	usual := config.NomadDialect // of a file that could be either's
	if i := slices.IndexFunc(files, func(f *configFile) bool { return f.dialect != "" }); i >= 0 {
		usual = files[i].dialect
	}
	for _, program := range []Program{Nomad, Consul} {
		dialect := program.dialect()
		var own []*configFile
		for _, f := range files {
			if f.dialect == dialect || f.dialect == "" && dialect == usual {
				own = append(own, f)
			}
		}
		s.checkConfigs(program, own, validate)
	}
}

func (p Program) dialect() config.Dialect {
	if p == Consul {
		return config.ConsulDialect
	}
	return config.NomadDialect
}

// checkConfigs judges each file's settings, and then each whole agent: some faults, such as an open port without TLS, lie between settings.
// A folder is one agent if one of its files has data_dir. If several have, each is an agent by itself.
func (s *Survey) checkConfigs(program Program, files []*configFile, validate Validator) {
	dialect := program.dialect()
	var paths, roots []string
	found := map[string][]config.Finding{}
	for _, f := range files {
		part, own := config.CheckFragment(dialect, f.entries)
		part.Discovery.Enabled = true // or another file may turn it on, which is for the whole to show
		paths, found[f.path] = append(paths, f.path), slices.Concat(own, faultsOf(part, validate), envoysOf(f.entries))
		if len(descend(f.entries, []string{"data_dir"})) > 0 {
			roots = append(roots, f.path)
		}
	}
	for _, root := range roots {
		var agent []string
		var entries []document.Entry
		for _, f := range files {
			if f.path == root || len(roots) == 1 {
				agent, entries = append(agent, f.path), append(entries, f.entries...)
			}
		}
		whole, all := config.Check(dialect, agent...)
		if whole != nil {
			all = append(all, faultsOf(whole, validate)...)
		}
		if program == Nomad {
			all = append(all, changedDefaults(entries, whole)...)
		}
		for _, finding := range all {
			home := root
			if i := slices.IndexFunc(agent, func(path string) bool { return strings.HasPrefix(finding.String(), path+":") }); i >= 0 {
				home = agent[i]
			}
			if !slices.Contains(found[home], finding) {
				found[home] = append(found[home], finding)
			}
		}
	}
	for _, path := range paths {
		var all []Finding
		for _, finding := range found[path] {
			all = append(all, fromConfig(finding))
		}
		s.add(string(program)+" agent files", path, all)
	}
}

func faultsOf(agent *config.Agent, validate Validator) (found []config.Finding) {
	if err := validate(agent); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			found = append(found, config.Finding{Verdict: config.Invalid, Problem: line})
		}
	}
	return found
}

// changedDefaults tells where a Nomad agent's files mean something else by what they leave out.
// The agent is nil if it would not start.
func changedDefaults(entries []document.Entry, agent *config.Agent) (found []config.Finding) {
	lacks := func(path ...string) bool { return len(descend(entries, path)) == 0 }
	if lacks("bind_addr") && (lacks("addresses", "http") || lacks("addresses", "rpc") || lacks("addresses", "serf")) {
		found = append(found, config.Finding{
			Problem: "bind_addr is not set, so muster listens on 127.0.0.1 where Nomad listens on every address",
			Fix:     "set it if other machines are to reach this agent",
		})
	}
	if agent == nil {
		return found
	}
	if s := agent.Server; s.Enabled && s.BootstrapExpect > 1 && len(s.StartJoin)+len(s.RetryJoin) == 0 && agent.ConsulAgent.Address == "" && agent.TLS.Invitation == nil {
		found = append(found, config.Finding{
			Problem: "the server knows no other, and unlike Nomad muster does not ask a Consul that is not named",
			Fix:     "set server.server_join.retry_join, or consul.address",
		})
	}
	return found
}

// envoysOf finds the services that an agent would register as it should, but whose proxies it cannot drive.
func envoysOf(entries []document.Entry) (found []config.Finding) {
	for _, service := range slices.Concat(descend(entries, []string{"service"}), descend(entries, []string{"services"})) {
		if textOf(service, "kind") != "" || len(descend(service.Entries, []string{"connect", "sidecar_service"})) > 0 {
			found = append(found, config.Finding{
				At: service.At, Problem: fmt.Sprintf("the proxy or gateway of the service %q is listed, but muster cannot configure Envoy for it", textOf(service, "name")),
				Fix: "run the service as a job with a sidecar_service, or keep Consul",
			})
		}
	}
	return found
}

func textOf(block document.Entry, name string) (text string) {
	for _, e := range descend(block.Entries, []string{name}) {
		text = strings.Join(e.Values, "")
	}
	return text
}
