package test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestWithACLsAServiceNameIsOneNamespaces(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}\nacl { enabled = true }")
	submit := func(namespace, provider string) error {
		job := sleeper("web")
		job.Namespace, job.TaskGroups[0].Services = &namespace, []*api.Service{{Name: "web", Provider: provider}}
		return errorOf(a.API.Jobs().Register(job, nil))
	}
	share := func(namespace, names string) {
		_, err := a.API.Namespaces().Register(&api.Namespace{Name: namespace, Meta: map[string]string{"shared_services": names}}, nil)
		must(t, err)
	}
	share("blue", "web")
	must(t, submit("default", "consul"))
	must(t, submit("blue", "nomad"))
	wantRefusal(t, `the Consul service name "web" belongs to namespace "default"`, submit("blue", "consul"))
	share("default", "w*")
	must(t, submit("blue", "consul"))
}
