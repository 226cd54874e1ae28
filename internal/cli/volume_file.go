package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/document"
)

var errCSI = errors.New("muster does not support CSI volumes; use a host volume")

// readVolume reads a specification in HCL, or in JSON with the same names. A setting that means nothing is an error.
func readVolume(c *command.Call, path string) (*api.HostVolume, error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return nil, err
	}
	entries, err := document.Parse(file.Name, file.Text)
	if err != nil {
		return nil, err
	}
	switch kind := document.Values(entries)["type"]; kind {
	case "host":
	case "csi":
		return nil, file.Blame(errCSI)
	case nil:
		return nil, fmt.Errorf(`%s: the volume needs type = "host", and none of the file's %d settings is its type`, file.Name, len(entries))
	default:
		return nil, fmt.Errorf(`%s: the volume's type must be "host", and is %#v`, file.Name, kind)
	}
	v := new(api.HostVolume)
	return v, settings{
		"type": textSetting(new(string)), "id": textSetting(&v.ID), "name": textSetting(&v.Name), "namespace": textSetting(&v.Namespace), "plugin_id": textSetting(&v.PluginID),
		"node_id": textSetting(&v.NodeID), "node_pool": textSetting(&v.NodePool), "host_path": textSetting(&v.HostPath),
		"capacity": sizeSetting(&v.CapacityBytes), "capacity_min": sizeSetting(&v.RequestedCapacityMinBytes), "capacity_max": sizeSetting(&v.RequestedCapacityMaxBytes),
		"capability": func(e document.Entry) error {
			capability := new(api.HostVolumeCapability)
			v.RequestedCapabilities = append(v.RequestedCapabilities, capability)
			return settings{"access_mode": textSetting(&capability.AccessMode), "attachment_mode": textSetting(&capability.AttachmentMode)}.block(e)
		},
		"constraint": func(e document.Entry) error {
			constraint := new(api.Constraint)
			v.Constraints = append(v.Constraints, constraint)
			return constraintSettings(constraint).block(e)
		},
		"parameters": func(e document.Entry) error {
			all := settings{}
			for _, pair := range e.Entries {
				all[pair.Name] = func(e document.Entry) error {
					var value string
					err := textSetting(&value)(e)
					if v.Parameters == nil {
						v.Parameters = map[string]string{}
					}
					v.Parameters[e.Name] = value
					return err
				}
			}
			return all.block(e)
		},
	}.read(entries)
}

func constraintSettings(c *api.Constraint) settings {
	all := settings{"attribute": textSetting(&c.LTarget), "operator": textSetting(&c.Operand), "value": textSetting(&c.RTarget)}
	for _, operator := range []string{"regexp", "version", "semver", "set_contains", "set_contains_any"} {
		all[operator] = func(e document.Entry) error {
			c.Operand = operator
			return textSetting(&c.RTarget)(e)
		}
	}
	return all
}

// settings say how to read each entry of a block, by its name.
type settings map[string]func(document.Entry) error

func (s settings) read(entries []document.Entry) (err error) {
	given := map[string]bool{}
	for _, e := range entries {
		read := s[e.Name]
		switch {
		case read == nil:
			err = errors.Join(err, fmt.Errorf("%s: %q is no setting of a host volume", e.At, e.Name))
		case given[e.Name] && e.Shape != document.Block:
			err = errors.Join(err, fmt.Errorf("%s: %s is set twice", e.At, e.Name))
		default:
			given[e.Name], err = true, errors.Join(err, read(e))
		}
	}
	return err
}

func (s settings) block(e document.Entry) error {
	if e.Shape != document.Block {
		return fmt.Errorf("%s: %s must be a block", e.At, e.Name)
	}
	return s.read(e.Entries)
}

func textSetting[T ~string](field *T) func(document.Entry) error {
	return func(e document.Entry) error {
		if e.Shape != document.Single {
			return fmt.Errorf("%s: %s must be a single value", e.At, e.Name)
		}
		*field = T(e.Values[0])
		return nil
	}
}

func sizeSetting(field *int64) func(document.Entry) error {
	return func(e document.Entry) error {
		var written string
		if err := textSetting(&written)(e); err != nil {
			return err
		}
		n, ok := document.ParseSize(cmp.Or(written, "0"))
		if !ok || n > math.MaxInt64 {
			return fmt.Errorf(`%s: %s must be a size such as "1.5GiB", and is %q`, e.At, e.Name, written)
		}
		*field = int64(n)
		return nil
	}
}

const exampleVolumeHCL = `# Make it with "muster volume create". A job asks for it by name, in a volume block.
type      = "host"
name      = "example"
plugin_id = "mkdir"

capability {
  access_mode     = "single-node-single-writer"
  attachment_mode = "file-system"
}

parameters {
  mode = "0755"
}

# Without these it goes to any node that has the plugin.
# node_pool = "default"
# constraint {
#   attribute = "${meta.rack}"
#   value     = "r1"
# }

# For a plugin that can limit a volume's size.
# capacity_min = "10GiB"
# capacity_max = "20GiB"
`

const exampleVolumeJSON = `{
  "type": "host",
  "name": "example",
  "plugin_id": "mkdir",
  "capability": [{"access_mode": "single-node-single-writer", "attachment_mode": "file-system"}],
  "parameters": {"mode": "0755"}
}
`

func volumeInit(c *command.Call) func() error {
	asJSON := c.Flags.Bool("json", false, "Write JSON instead of HCL.")
	kind := volumeTypeFlag(c)
	return func() error {
		example, path := exampleVolumeHCL, "volume.hcl"
		if *asJSON {
			example, path = exampleVolumeJSON, "volume.json"
		}
		if err := kind(); err != nil {
			return err
		}
		return writeExample(c, "volume specification", path, example, 0o666, false)
	}
}
