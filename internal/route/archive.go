package route

import (
	"context"
	"io"

	"github.com/muster/muster/internal/cluster"
)

// Download is a reply that sends a snapshot, and then closes it.
func (r *Request) Download(archive *cluster.Archive) Stream {
	r.SetIndex(archive.Index)
	return Stream{ContentType: "application/x-gzip", Write: func(body *Body) error {
		defer archive.Close()
		_, err := archive.WriteTo(body)
		return err
	}}
}

// Restore hands the body to what takes in a snapshot, and gives the reply its index.
func (r *Request) Restore(restore func(context.Context, io.Reader) (uint64, error)) (Empty, error) {
	index, err := restore(r.Context(), r.Upload())
	if err != nil {
		_, _ = io.Copy(io.Discard, r.Upload()) // a client that is still sending would see a broken pipe, not the reason
		return Empty{}, err
	}
	r.SetIndex(index)
	return Empty{}, nil
}
