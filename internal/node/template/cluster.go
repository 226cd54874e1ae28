package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/identities"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/retry"
)

const (
	maxAnswer = 64 << 20
	// pollInterval is for the few endpoints that cannot block.
	pollInterval = 15 * time.Second
)

// followCluster makes blocking queries of the catalog, keys, services or variables.
func (w *watch) followCluster(ctx context.Context) {
	var index uint64
	pauses, failures := retry.Pauses(), 0
	for pace := rate.NewLimiter(10, 5); pace.Wait(ctx) == nil; {
		answer, next, err := w.ask(ctx, index, failures)
		if err == nil && (answer.Status == http.StatusOK || answer.Status == http.StatusNotFound) {
			w.publish(answer)
			pauses.Reset()
			if index, failures = next, 0; index == 0 {
				retry.Sleep(ctx, pollInterval)
			}
			continue
		}
		if err != nil {
			w.fail(err)
		} else if failures > 0 { // a first refusal may be of an instance that has just ended
			w.publish(answer)
		}
		index, failures = 0, failures+1
		retry.Sleep(ctx, pauses.NextBackOff())
	}
}

// ask returns the answer and its index, which is 0 if the endpoint has none. The turn picks the reader whose identity is shown.
func (w *watch) ask(ctx context.Context, index uint64, turn int) (_ render.Answer, next uint64, _ error) {
	e := w.engine
	wait := cmp.Or(e.settings.BlockQueryWait, 5*time.Minute)
	ctx, cancel := context.WithTimeout(ctx, wait+wait/16+time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+w.query.Path, nil)
	if err != nil {
		return render.Answer{}, 0, err
	}
	if index > 0 {
		parameters := request.URL.Query()
		parameters.Set("index", strconv.FormatUint(index, 10))
		parameters.Set("wait", wait.String())
		request.URL.RawQuery = parameters.Encode()
	}
	source, headers := e.nomad, "X-Nomad-"
	if w.query.Source == render.Consul {
		source, headers = e.consul, "X-Consul-"
	}
	if !source.Foreign {
		token, err := w.identity(ctx, turn)
		if err != nil {
			return render.Answer{}, 0, err
		}
		request.Header.Set(headers+"Token", string(token))
	}
	response, err := source.Do(request)
	if err != nil {
		return render.Answer{}, 0, errors.Unwrap(err) // without the URL
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case len(body) > maxAnswer:
		err = fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	case response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests:
		err = fmt.Errorf("%.200s", body)
	}
	if next, _ = strconv.ParseUint(response.Header.Get(headers+"Index"), 10, 64); response.Header.Get(headers+"Index") != "" {
		next = max(next, 1) // a table that was never written can be waited on too
	}
	return render.Answer{Status: response.StatusCode, Body: body}, next, err
}

func (w *watch) identity(ctx context.Context, turn int) (model.Secret, error) {
	w.engine.mu.Lock()
	if len(w.readers) == 0 {
		w.engine.mu.Unlock()
		return "", context.Canceled
	}
	scope := w.readers[turn%len(w.readers)].scope
	w.engine.mu.Unlock()
	// If that instance ends meanwhile, the servers will never sign for it.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return identities.Of(scope).JWT(ctx, model.OwnIdentity)
}
