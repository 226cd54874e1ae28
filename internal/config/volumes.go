package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// writeHostVolumes takes blocks that are labelled with their names. A later one replaces its namesake.
func writeHostVolumes(field *map[string]model.NodeVolume, e document.Entry) (err error) {
	unnamed := func(volume document.Entry) bool { return volume.Shape != document.Block || volume.Name == "" }
	if len(e.Values) > 0 || slices.ContainsFunc(e.Entries, unnamed) {
		return errors.New(`must be a block with a name, as in host_volume "data" { … }`)
	}
	for _, named := range e.Entries {
		var volume model.NodeVolume
		for _, pair := range named.Entries {
			switch name := strings.ToLower(pair.Name); {
			case pair.Shape == document.Single && name == "path":
				volume.Path = pair.Values[0]
			case pair.Shape == document.Single && name == "read_only":
				if volume.ReadOnly, err = strconv.ParseBool(pair.Values[0]); err != nil {
					return fmt.Errorf("%q has the read_only %q, which is neither true nor false", named.Name, pair.Values[0])
				}
			default:
				return fmt.Errorf("%q takes a single value for each of path and read_only, and %q is not that", named.Name, pair.Name)
			}
		}
		if !filepath.IsAbs(volume.Path) {
			return fmt.Errorf("%q needs an absolute path, and has %q", named.Name, volume.Path)
		}
		if *field == nil {
			*field = map[string]model.NodeVolume{}
		}
		(*field)[named.Name] = volume
	}
	return nil
}
