package template

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/retry"
)

// followFile reads a file of the task's every two seconds.
func (w *watch) followFile(ctx context.Context, s *runner.Scope) {
	for more := true; more; more = retry.Sleep(ctx, 2*time.Second) {
		switch text, err := readFile(s, w.query.Path); {
		case err == nil:
			w.publish(render.Answer{Status: http.StatusOK, Body: text})
		case errors.Is(err, fs.ErrNotExist):
			w.publish(render.Answer{Status: http.StatusNotFound})
		default:
			w.publish(render.Answer{Status: http.StatusForbidden, Body: []byte(err.Error())})
		}
	}
}

func readFile(s *runner.Scope, name string) ([]byte, error) {
	place, err := s.Locate(name)
	if err != nil {
		return nil, err
	}
	return place.Read(render.MaxText)
}
