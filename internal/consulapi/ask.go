package consulapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// ask calls this face through the agent itself, which finds the way: a PUT if there is a body, or else a GET.
func (a *API) ask(ctx context.Context, token model.Secret, path string, body, reply any) (index uint64, err error) {
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPut
		if text, err = json.Marshal(body, model.JSON); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://agent"+path, bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	request.Header.Set("X-Consul-Token", string(token))
	response, err := a.Client.Do(request)
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return 0, model.Unavailablef("cannot ask the servers: %w", err)
	case response.StatusCode == http.StatusForbidden:
		return 0, model.Forbiddenf("%s", text)
	case response.StatusCode == http.StatusBadRequest:
		return 0, model.Invalidf("%s", text)
	case response.StatusCode != http.StatusOK:
		return 0, model.Unavailablef("%s", text)
	}
	index, _ = strconv.ParseUint(response.Header.Get("X-Consul-Index"), 10, 64) // a write may have none
	return index, json.Unmarshal(text, reply, model.JSON)
}
