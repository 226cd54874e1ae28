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

// Command is the hidden argument that has the binary call Serve.
const Command = "render-templates"

// Serve is the rendering process. It answers the requests on its input until that ends.
func Serve() error {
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
