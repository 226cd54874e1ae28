package render

import (
	"encoding/gob"
	"errors"
	"io"
	"log"
	"os"
	"runtime/debug"
	"time"
)

// command is the hidden argument that makes the binary a rendering process.
const command = "render-templates"

// Main returns at once, unless this process was started to render templates.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != command {
		return
	}
	if serve() != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// serve answers the requests on its input until that ends.
func serve() error {
	requests, results := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // which leads nowhere; spew_dump prints
	log.SetOutput(io.Discard)
	debug.SetMaxStack(maxMemory / 4)
	debug.SetMemoryLimit(maxMemory / 2)
	replay, err := newReplay()
	for err == nil {
		var request Request
		if err = requests.Decode(&request); err == nil {
			orphaned := time.AfterFunc(2*maxTime, func() { os.Exit(1) }) // or the agent would have ended it
			err = results.Encode(evaluate(request, replay))
			orphaned.Stop()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
