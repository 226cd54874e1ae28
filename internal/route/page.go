package route

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
)

// A long list is encoded in parts of at most this many rows, by at most this many goroutines.
const longList, partSize, maxEncoders = 64, 256, 4

// A page builds each row's view as it is written, so a long list costs a pointer a row.
type page[R, V any] struct {
	rows []R
	view func(R) V
}

func (p page[R, V]) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	var view V
	for _, row := range p.rows {
		view = p.view(row)
		if err := json.MarshalEncode(out, &view); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndArray)
}

// writeInParts writes the same JSON, sooner. The encoders take the parts in rotation, and pass a turn to write around.
func (p page[R, V]) writeInParts(body *Body) error {
	parts := slices.Collect(slices.Chunk(p.rows, min(partSize, 1+len(p.rows)/(2*maxEncoders))))
	turns := make([]chan struct{}, min(runtime.GOMAXPROCS(0), maxEncoders))
	for i := range turns {
		turns[i] = make(chan struct{}, 1)
	}
	turns[0] <- struct{}{}
	encoders, failed := errgroup.WithContext(context.Background())
	for first := range turns {
		encoders.Go(func() (err error) {
			defer func() { // net/http does this only for the request's own goroutine
				if fault := recover(); fault != nil {
					err = fmt.Errorf("a fault in muster: %v", fault)
				}
			}()
			var buffer bytes.Buffer
			for i := first; i < len(parts) && err == nil; i += len(turns) {
				buffer.Reset()
				inTurn := overload.Continue
				if i == 0 {
					inTurn = overload.Compute
				}
				if err := inTurn(func() error { return json.MarshalWrite(&buffer, page[R, V]{parts[i], p.view}, model.JSON) }); err != nil {
					return err
				}
				select {
				case <-turns[first]:
				case <-failed.Done():
					return nil
				}
				_, err = body.Write(splice(buffer.Bytes(), i == 0, i == len(parts)-1))
				turns[(first+1)%len(turns)] <- struct{}{}
			}
			return err
		})
	}
	return encoders.Wait()
}

// splice turns an array into a piece of a longer one.
func splice(array []byte, first, last bool) []byte {
	if !first {
		array[0] = ','
	}
	if !last {
		array = array[:len(array)-1]
	}
	return array
}
