//go:build linux

// Command bench runs the same work on Nomad, Consul and muster, through public interfaces
// alone, checks each result, and prints the ratios. docs/performance.md has its method.
//
//	go build -o bin/ ./cmd/muster ./bench && sudo env PATH="$PATH" bin/bench [FLAG...] [SCENARIO...]
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A figure is one measured cost; lower is better.
type figure struct {
	name  string
	value float64
	unit  string
}

// A scenario is a piece of work.
type scenario struct {
	name string
	play func(*system) []figure
	// alone says that it is too large for the other programs, and runs only when it is named.
	alone bool
}

var scenarios = []scenario{
	{name: "start", play: start},
	{name: "launch", play: launch},
	{name: "dispatch", play: dispatch},
	{name: "large", play: placeLarge},
	{name: "small", play: placeSmall},
	{name: "spread", play: placeSpread},
	{name: "failover", play: failover},
	{name: "catalog", play: catalog},
	{name: "shapes", play: shapes},
	{name: "deployment", play: deployment},
	{name: "scheduler-small", play: schedulerSmall},
	{name: "scheduler-large", play: schedulerLarge},
	{name: "discovery-small", play: discovery(2)},
	{name: "discovery-large", play: discovery(1000)},
	{name: "million", play: million, alone: true},
	{name: "heartbeats", play: heartbeats, alone: true},
	{name: "soak", play: soak, alone: true},
}

func main() {
	log.SetFlags(0)
	muster := flag.String("muster", filepath.Join(filepath.Dir(must(os.Executable())), "muster"), "the `binary` to measure")
	peers := flag.Bool("peers", true, "also measure the nomad and consul on the PATH")
	seed := flag.Uint64("seed", 1, "varies the nodes and jobs")
	scale := flag.Float64("scale", 1, "multiplies the amount of work")
	flag.Parse()
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no scenario %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	isolate()

	for _, s := range scenarios {
		if flag.NArg() == 0 && s.alone || flag.NArg() > 0 && !slices.Contains(flag.Args(), s.name) {
			continue
		}
		var theirs []figure
		if *peers && !s.alone {
			theirs = s.run("", *seed, *scale)
		}
		for _, ours := range s.run(must(filepath.Abs(*muster)), *seed, *scale) {
			fmt.Printf("%-76s %10.3f %-4s", s.name+": "+ours.name, ours.value, ours.unit)
			if i := slices.IndexFunc(theirs, func(f figure) bool { return f.name == ours.name }); i >= 0 {
				fmt.Printf("  peer %10.3f  %7.1fx", theirs[i].value, theirs[i].value/ours.value)
			}
			fmt.Println()
		}
	}
}

// run plays the scenario in a scratch folder, which is kept if it fails.
func (s scenario) run(muster string, seed uint64, scale float64) []figure {
	side := &system{muster: muster, dir: must(os.MkdirTemp("", "bench")), rand: rand.New(rand.NewPCG(seed, 0)), scale: scale}
	defer func() {
		side.stop()
		if failure := recover(); failure != nil {
			log.Fatalf("%s failed, and its logs are in %s: %v", s.name, side.dir, failure)
		}
		ok(os.RemoveAll(side.dir))
	}()
	return s.play(side)
}

// Any error spoils a measurement, so it ends the scenario.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
