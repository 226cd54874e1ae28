// Muster schedules workloads and lets them find each other. It acts on the name
// that it is started under.
package main

import (
	"os"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/supervisor"
)

func main() {
	supervisor.Main()
	render.Main()
	os.Exit(cli.Main(os.Args))
}
