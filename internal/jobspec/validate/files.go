package validate

import (
	"encoding/hex"
	"path"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
)

// files checks all that puts a file in a task's folder.
func (c *checker) files(g *model.TaskGroup, t *model.Task) {
	var destinations set[string]
	for i := range t.Templates {
		template := &t.Templates[i]
		if c.template(template); template.ChangeMode == model.RollingRestart {
			c.turns(g, t, template)
		}
		c.must(template.DestPath == "" || destinations.add(template.DestPath), &template.DestPath, "another template has the same destination, %q", template.DestPath)
	}
	for i := range t.Artifacts {
		c.artifact(&t.Artifacts[i])
	}
	for i := range t.VolumeMounts {
		c.volumeMount(g, &t.VolumeMounts[i])
	}
	if t.DispatchPayload != nil {
		c.inside(&t.DispatchPayload.File, "Dispatch Payload destination", "task/local")
	}
}

// inside fails if a path, taken from a folder of the allocation, leads out of the allocation.
func (c *checker) inside(target *string, name, from string) {
	if *target == "" {
		return
	}
	full := path.Join(from, *target)
	c.must(full != ".." && !strings.HasPrefix(full, "../"), target, "%s escapes allocation directory", name)
}

func (c *checker) template(t *model.Template) {
	c.must(t.SourcePath != "" || t.EmbeddedTmpl != "", t, "Must specify a source path or have an embedded template")
	c.must(t.DestPath != "", t, "Must specify a destination for the template")
	c.inside(&t.DestPath, "template destination", "task")
	c.oneOf(&t.ChangeMode, "Invalid change mode", "noop", "restart", model.RollingRestart, "signal", "script")
	switch t.ChangeMode {
	case "signal":
		c.must(t.ChangeSignal != "", t, "must specify signal value when change mode is signal")
		c.must(!t.Envvars, t, "cannot use signals with env var templates")
		c.advise(func() { c.signal(&t.ChangeSignal) })
	case "script":
		c.must(t.ChangeScript != nil && *t.ChangeScript.Command != "", t, "must specify change script configuration value when change mode is script")
	}
	c.atLeast(&t.Splay, "splay", 0)
	_, err := strconv.ParseUint(t.Perms, 8, 12)
	c.must(t.Perms == "" || err == nil, &t.Perms, `Failed to parse %q as octal permissions, such as "0644"`, t.Perms)
	if wait := t.Wait; wait != nil && wait.Min != nil && wait.Max != nil {
		c.must(*wait.Min <= *wait.Max, wait, "wait config min %v is greater than max %v", *wait.Min, *wait.Max)
	}
}

func (c *checker) artifact(a *model.Artifact) {
	c.must(a.GetterSource != "", a, "artifact source must be specified")
	c.oneOf(&a.GetterMode, "invalid artifact mode", "", "any", "file", "dir")
	c.inside(&a.RelativeDest, "artifact destination", "task")

	checksum, ok := a.GetterOptions["checksum"]
	kind, digest, _ := strings.Cut(strings.TrimSpace(checksum), ":")
	if !ok || kind == "file" || strings.Contains(checksum, "${") {
		return
	}
	size := map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
	sum, err := hex.DecodeString(digest)
	c.must(size > 0 && err == nil && len(sum) == size, &a.GetterOptions, `invalid checksum %q: write md5, sha1, sha256 or sha512, a colon, and the whole digest in hex`, checksum)
}
