package migrate

import (
	"context"
	"fmt"
	"net/url"
	"reflect"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// The kinds of Nomad's that others refer to.
const (
	poolKind       = "node pools"
	namespaceKind  = "namespaces"
	policyKind     = "Nomad policies"
	roleKind       = "Nomad roles"
	authMethodKind = "Nomad auth methods"
	jobKind        = "jobs"
)

func nomadKinds() []kind {
	return []kind{
		{name: poolKind, part: tenancyPart, list: listPools},
		{name: "quotas", part: tenancyPart, list: listQuotas},
		{name: namespaceKind, part: tenancyPart, list: listNamespaces},
		{name: policyKind, part: aclPart, list: listPolicies},
		{name: roleKind, part: aclPart, list: listRoles},
		{name: "Nomad tokens", part: aclPart, list: listTokens},
		{name: authMethodKind, part: aclPart, list: listAuthMethods},
		{name: "Nomad binding rules", part: aclPart, list: listBindingRules},
		staying("Sentinel policies", aclPart, "/v1/sentinel/policies", "muster has no Sentinel: enforce the rule before jobs are submitted, or with a namespace's capabilities"),
		{name: "variables", part: "variables", list: listVariables},
		{name: "scheduler configuration", part: "scheduler", list: listSchedulerConfig},
		staying("CSI volumes", "volumes", "/v1/volumes?type=csi&namespace=*", "muster has no CSI: mount the storage on the nodes, and use a host volume"),
		staying("dynamic host volumes", "volumes", "/v1/volumes?type=host&namespace=*",
			`it belongs to a node: once that node runs muster, give the volume's path to "volume register"`),
		{name: jobKind, part: "jobs", list: listJobs},
	}
}

func listPools(ctx context.Context, from *reader) (objects []*object, _ error) {
	pools, err := listAll[*api.NodePool](ctx, from, "/v1/node/pools")
	for _, pool := range pools {
		if pool.Name == model.AllPool || pool.Name == model.DefaultPool {
			continue
		}
		pool.CreateIndex, pool.ModifyIndex = 0, 0
		content := *pool
		if content.NodeIdentityTTL == model.DefaultNodeIdentityTTL { // an older Nomad has none
			content.NodeIdentityTTL = 0
		}
		objects = append(objects, &object{id: pool.Name, name: pool.Name, digest: digestOf(content), write: putAt("/v1/node/pools", pool)})
	}
	return objects, err
}

// putAt is the write of an object that one request creates or replaces.
func putAt[T any](path string, value T) func(context.Context, *destination, *object) error {
	return func(ctx context.Context, to *destination, _ *object) error { return to.put(ctx, path, value, nil) }
}

func listQuotas(ctx context.Context, from *reader) (objects []*object, _ error) {
	quotas, err := listAll[*api.QuotaSpec](ctx, from, "/v1/quotas")
	for _, quota := range quotas {
		o := &object{id: quota.Name, name: quota.Name, write: putAt("/v1/quota", quota)}
		var content model.Quota
		content, o.refusal = model.QuotaOf(quota)
		o.digest, objects = digestOf(content), append(objects, o)
	}
	return objects, err
}

func listNamespaces(ctx context.Context, from *reader) (objects []*object, _ error) {
	namespaces, err := listAll[*api.Namespace](ctx, from, "/v1/namespaces")
	for _, namespace := range namespaces {
		stock := namespace.Name == model.DefaultNamespace && namespace.CreateIndex == namespace.ModifyIndex
		namespace.CreateIndex, namespace.ModifyIndex = 0, 0
		// Nomad Enterprise fills these in, to say that there is no choice.
		if reflect.DeepEqual(namespace.VaultConfiguration, &api.NamespaceVaultConfiguration{Default: "default"}) {
			namespace.VaultConfiguration = nil
		}
		if reflect.DeepEqual(namespace.ConsulConfiguration, &api.NamespaceConsulConfiguration{Default: "default"}) {
			namespace.ConsulConfiguration = nil
		}
		objects = append(objects, &object{
			id: namespace.Name, name: namespace.Name, digest: digestOf(namespace), stock: stock, write: putAt("/v1/namespace", namespace),
		})
	}
	return objects, err
}

func inNamespace(namespace string) string { return "?namespace=" + url.QueryEscape(namespace) }

func listVariables(ctx context.Context, from *reader) ([]*object, error) {
	rows, err := listAll[stub](ctx, from, "/v1/vars?namespace=*")
	if err != nil {
		return nil, err
	}
	return inFull(ctx, rows, func(row stub) string { return row.Namespace + "/" + row.Path }, func(ctx context.Context, row stub, o *object) error {
		path := "/v1/var/" + escapePath(row.Path) + inNamespace(row.Namespace)
		variable, err := get[api.Variable](ctx, from, path)
		o.digest, o.index = digestOf(variable.Items), variable.ModifyIndex
		if len(variable.Items) == 0 {
			o.skip = "it is a lock and holds nothing"
		} else if variable.Lock != nil {
			o.notes = []string{"it is locked at the source, and comes without the lock"}
		}
		o.write = func(ctx context.Context, to *destination, old *object) error {
			return to.put(ctx, fmt.Sprint(path, "&cas=", cas(old)), api.Variable{Namespace: row.Namespace, Path: row.Path, Items: variable.Items}, nil)
		}
		return err
	})
}

// escapePath leaves the slashes.
func escapePath(path string) string { return (&url.URL{Path: "/" + path}).EscapedPath()[1:] }

// listSchedulerConfig leaves out the two switches that halt a cluster, which an operator may have thrown for the move.
func listSchedulerConfig(ctx context.Context, from *reader) ([]*object, error) {
	const path = "/v1/operator/scheduler/configuration"
	read := func(ctx context.Context, from *reader) (api.SchedulerConfiguration, error) {
		reply, err := get[struct{ SchedulerConfig api.SchedulerConfiguration }](ctx, from, path)
		return reply.SchedulerConfig, err
	}
	config, err := read(ctx, from)
	o := &object{id: "scheduler", name: "scheduler", index: config.ModifyIndex, stock: config.CreateIndex == config.ModifyIndex}
	if config.PauseEvalBroker || config.RejectJobRegistration {
		o.notes = append(o.notes, "PauseEvalBroker and RejectJobRegistration stay as the destination has them")
	}
	if config.NodeLimitForFeasibilityChecks != 0 {
		o.notes = append(o.notes, "NodeLimitForFeasibilityChecks is left out: muster's scheduler bounds its own search")
	}
	config.PauseEvalBroker, config.RejectJobRegistration, config.NodeLimitForFeasibilityChecks = false, false, 0
	config.CreateIndex, config.ModifyIndex = 0, 0
	o.digest = digestOf(config)
	o.write = func(ctx context.Context, to *destination, old *object) error {
		now, err := read(ctx, to.reader)
		if err != nil {
			return err
		}
		config.PauseEvalBroker, config.RejectJobRegistration = now.PauseEvalBroker, now.RejectJobRegistration
		return to.put(ctx, fmt.Sprint(path, "?cas=", cas(old)), config, nil) // if it does not hold, reading back shows that
	}
	return []*object{o}, err
}
