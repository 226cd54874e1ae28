package nomadapi

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/route"
)

// frameInterval is how often a silent stream sends an empty frame, by which clients tell that it is still there.
const frameInterval = time.Second

// frames streams what read sends, or if plain only its data. A frame's Offset is where the next begins.
func frames(r *route.Request, plain bool, read func(context.Context, func(api.StreamFrame) error) error) route.Stream {
	contentType := "application/json"
	if plain {
		contentType = "text/plain; charset=utf-8"
	}
	return route.Stream{ContentType: contentType, Write: func(body *route.Body) error {
		var sending sync.Mutex
		send := func(frame api.StreamFrame) (err error) {
			sending.Lock()
			defer sending.Unlock()
			if plain {
				_, err = body.Write(frame.Data)
			} else {
				err = json.MarshalWrite(body, frame, json.OmitZeroStructFields(true))
			}
			return errors.Join(err, body.Flush())
		}
		ctx, stop := context.WithCancel(r.Context())
		var beating sync.WaitGroup
		defer beating.Wait()
		defer stop()
		beating.Go(func() {
			for ticks := time.Tick(frameInterval); ; {
				select {
				case <-ctx.Done():
					return
				case <-ticks:
					_ = send(api.StreamFrame{}) // a broken connection ends the context
				}
			}
		})
		return read(ctx, send)
	}}
}
