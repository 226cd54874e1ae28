// Package platforms_test type-checks muster for the systems that it is released for. That
// takes seconds, where building for them would compile every dependency again.
package platforms_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTypesHoldOnEveryPlatform(t *testing.T) {
	files := token.NewFileSet()
	parsed := map[string]*ast.File{} // the platforms share most
	for _, platform := range [][2]string{{"darwin", "arm64"}, {"darwin", "amd64"}, {"linux", "arm64"}} {
		checked := map[string]*types.Package{"unsafe": types.Unsafe}
		for _, p := range listPackages(t, platform[0], platform[1]) {
			var syntax []*ast.File
			for _, name := range p.GoFiles {
				path := filepath.Join(p.Dir, name)
				if parsed[path] == nil {
					file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
					require.NoError(t, err)
					parsed[path] = file
				}
				syntax = append(syntax, parsed[path])
			}
			config := types.Config{
				IgnoreFuncBodies: !p.Module.Main, Sizes: types.SizesFor("gc", platform[1]),
				Importer: importer(func(path string) *types.Package { return checked[cmp.Or(p.ImportMap[path], path)] }),
				Error:    func(err error) { t.Errorf("%s/%s: %v", platform[0], platform[1], err) },
			}
			if checked[p.ImportPath] == nil {
				checked[p.ImportPath], _ = config.Check(p.ImportPath, files, syntax, nil) // Error has had them all
			}
		}
	}
}

type importer func(path string) *types.Package

func (find importer) Import(path string) (*types.Package, error) { return find(path), nil }

type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

// listPackages puts each package after those that it imports.
func listPackages(t *testing.T, system, architecture string) (packages []listedPackage) {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "../../cmd/muster")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0"), os.Stderr
	output, err := list.Output()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listedPackage
		require.NoError(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	require.NotEmpty(t, packages)
	return packages
}
