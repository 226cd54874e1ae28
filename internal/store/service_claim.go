package store

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// ServicePolicy has no row until ACLs have been on.
var ServicePolicy = defineSingle[model.ServicePolicy]("service-policy")

// serviceClaims keeps a name for its namespace for as long as a job that has it is on record, running or not.
var serviceClaims = define("service-claims", func(c *model.ServiceClaim) claimKey { return claimKey{c.Name, c.Job} }, claimKey.compare)

type claimKey struct {
	name string
	job  model.JobKey
}

func (k claimKey) compare(o claimKey) int {
	return cmp.Or(strings.Compare(k.name, o.name), k.job.Compare(o.job))
}

var _ = command[*SetServicePolicy]("service-policy.set", Operator)

// SetServicePolicy gives all servers the leader's rules.
type SetServicePolicy struct{ Exclusive bool }

func (c *SetServicePolicy) apply(tx *Tx) error {
	ServicePolicy.Put(tx, &model.ServicePolicy{Exclusive: c.Exclusive})
	return nil
}

// ServiceNamesAreExclusive reports whether a Consul service's name belongs to one namespace.
func ServiceNamesAreExclusive(r table.Reader) bool {
	policy := ServicePolicy.Get(r)
	return policy != nil && policy.Exclusive
}

// claimedNames returns the names of a job's Consul services, as far as they are known before it runs.
func claimedNames(job *model.JobSpec) (names []string) {
	for _, group := range job.TaskGroups {
		for service, task := range group.AllServices() {
			name := knownName(job, group, task, service.Name)
			if model.Provider(service.Provider) == model.ConsulProvider && model.IsServiceName(name) {
				if names = append(names, model.Fold(name)); model.HasSidecar(service) {
					names = append(names, model.Fold(name)+model.SidecarSuffix)
				}
			}
		}
	}
	return names
}

// knownName fills in the variables of a service's name that do not depend on where it runs.
func knownName(job *model.JobSpec, group *model.TaskGroup, task *model.Task, name string) string {
	known := []string{
		"${NOMAD_NAMESPACE}", job.Namespace, "${NOMAD_JOB_NAME}", job.Name, "${NOMAD_JOB_ID}", job.ID, "${NOMAD_GROUP_NAME}", group.Name,
	}
	if task != nil {
		known = append(known, "${NOMAD_TASK_NAME}", task.Name)
	}
	return strings.NewReplacer(known...).Replace(name)
}

// ServiceIdentityOf returns the identity of a service of an allocation's group, if its namespace may have that name.
func ServiceIdentityOf(r table.Reader, alloc *model.Alloc, name string) (model.ServiceIdentity, error) {
	if name = knownName(&alloc.Job.JobSpec, alloc.TaskGroup(), nil, name); !model.IsServiceName(name) {
		return model.ServiceIdentity{}, model.Invalidf("the name of the Connect service %q may use only the variables of its namespace, job and group", name)
	}
	return model.ServiceIdentity{ServiceName: name}, admitServiceName(r, alloc.Job.Namespace, name)
}

// keepClaims follows a job from one version to the next, either of which may be nil. A child has its parent's.
func keepClaims(tx *Tx, old, job *model.Job) {
	if old != nil && old.ParentID == "" {
		for _, name := range claimedNames(&old.JobSpec) {
			serviceClaims.Delete(tx, claimKey{name, old.Key()})
		}
	}
	if job != nil && job.ParentID == "" {
		for _, name := range claimedNames(&job.JobSpec) {
			serviceClaims.Put(tx, &model.ServiceClaim{Name: name, Job: job.Key()})
		}
	}
}

// admitServices refuses a job that would get the traffic of another namespace.
func admitServices(r table.Reader, job *model.JobSpec) error {
	if !ServiceNamesAreExclusive(r) {
		return nil
	}
	for _, name := range claimedNames(job) {
		if err := admitServiceName(r, job.Namespace, name); err != nil {
			return err
		}
	}
	return nil
}

func admitServiceName(r table.Reader, namespace, name string) error {
	if !ServiceNamesAreExclusive(r) {
		return nil
	}
	name = model.Fold(name)
	holders := holdersOf(r, name)
	if slices.Contains(holders, namespace) {
		return nil
	}
	for _, holder := range holders {
		if shares(r, namespace, name) && (holder == "" || shares(r, holder, name)) {
			continue
		}
		owner, listers := fmt.Sprintf("namespace %q", holder), "both namespaces"
		if holder == "" {
			owner, listers = "a service that no job runs", fmt.Sprintf("namespace %q", namespace)
		}
		return model.Conflictf("the Consul service name %q belongs to %s: choose another, or list it under %s in the meta of %s",
			name, owner, model.SharedServicesKey, listers)
	}
	return nil
}

// holdersOf returns the namespaces that have a name, with "" for the world outside jobs. A name
// that no job claims belongs to whoever has it in the catalog, where one instance speaks for all.
func holdersOf(r table.Reader, name string) (namespaces []string) {
	for claim := range serviceClaims.Range(r, table.Span[claimKey]{From: claimKey{name: name}, Within: func(k claimKey) bool { return k.name == name }}) {
		namespaces = append(namespaces, claim.Job.Namespace)
	}
	if instance := CatalogServicesByName.First(r, name); instance != nil && namespaces == nil {
		return []string{cmp.Or(instance.Job, new(model.JobOrigin)).Namespace}
	}
	if namespaces == nil { // DNS then gives the name to the default namespace's service of the nomad provider
		for instance := range NomadServicesByName.Of(r, name) {
			if instance.Job.Namespace == model.DefaultNamespace {
				return []string{model.DefaultNamespace}
			}
		}
	}
	return slices.Compact(namespaces)
}

func shares(r table.Reader, namespace, name string) bool {
	if row := Namespaces.Get(r, namespace); row != nil {
		for glob := range strings.SplitSeq(row.Meta[model.SharedServicesKey], ",") {
			if matches, _ := path.Match(model.Fold(strings.TrimSpace(glob)), name); matches {
				return true
			}
		}
	}
	return false
}
