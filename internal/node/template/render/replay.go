package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/hashicorp/consul-template/dependency"
	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	vault "github.com/hashicorp/vault/api"
)

// A replay stands in for the network. The library's clients get the request's answers from it, and it notes what they ask.
type replay struct {
	clients    *dependency.ClientSet
	request    *Request
	asked      []Query
	unanswered bool // the last of them is
}

var errUnanswered = errors.New("there is no answer yet")

func newReplay() (*replay, error) {
	// The agent decides when a certificate is due, so the library is to accept any that is valid.
	dependency.SetVaultLeaseRenewalThreshold(1)
	r := &replay{clients: dependency.NewClientSet()}
	client := &http.Client{Transport: r}
	toConsul, errConsul := consul.NewClient(&consul.Config{Address: string(Consul), HttpClient: client})
	toNomad, errNomad := nomad.NewClient(&nomad.Config{Address: "http://" + string(Nomad), HttpClient: client})
	toVault, errVault := vault.NewClient(&vault.Config{Address: "http://" + string(Vault), HttpClient: client})
	if err := errors.Join(errConsul, errNomad, errVault,
		r.clients.CreateConsulClient(new(dependency.CreateConsulClientInput)),
		r.clients.CreateNomadClient(new(dependency.CreateNomadClientInput)),
		r.clients.CreateVaultClient(new(dependency.CreateVaultClientInput)),
	); err != nil {
		return nil, err
	}
	// The library takes no transport, but it hands out its clients, which nothing has used yet.
	overwrite(r.clients.Consul(), toConsul)
	overwrite(r.clients.Nomad(), toNomad)
	overwrite(r.clients.Vault(), toVault)
	return r, nil
}

func overwrite[T any](old, fresh *T) { *old = *fresh }

// use turns to another request.
func (r *replay) use(request *Request) {
	r.request = request
	r.clients.Nomad().SetNamespace(request.Namespace)
	r.clients.Vault().SetNamespace(request.VaultNamespace)
}

// RoundTrip takes the host's name for the source.
func (r *replay) RoundTrip(request *http.Request) (*http.Response, error) {
	query := Query{Source: Source(request.URL.Host), Path: request.URL.RequestURI()}
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err := errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		query.Body = string(body)
	}
	answer, err := r.answer(query)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for _, name := range []string{"X-Consul-Index", "X-Consul-LastContact", "X-Nomad-Index", "X-Nomad-LastContact"} {
		header.Set(name, "1")
	}
	return &http.Response{
		Request: request, StatusCode: answer.Status, Header: header,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}, nil
}

func (r *replay) answer(query Query) (Answer, error) {
	if r.unanswered { // the library has gone on by guessing
		return Answer{}, errUnanswered
	}
	if query == (Query{Source: Consul, Path: "/v1/agent/self"}) { // for the node's name alone, and a task may not read the rest
		body, err := json.Marshal(map[string]map[string]string{"Config": {"NodeName": r.request.Env["attr.unique.consul.name"]}})
		return Answer{http.StatusOK, body}, err
	}
	r.asked = append(r.asked, query)
	answer, ok := r.request.Answers[query]
	if r.unanswered = !ok; !ok {
		return answer, errUnanswered
	}
	return answer, nil
}
