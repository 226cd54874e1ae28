package model

import (
	"cmp"
	"reflect"

	"github.com/hashicorp/nomad/api"
)

// Equal reports whether two specs ask for the same. An absent list or map equals an empty one.
func (j *JobSpec) Equal(other *JobSpec) bool {
	return same(reflect.ValueOf(j), reflect.ValueOf(other), false)
}

// Equal reports whether two fingerprints say the same.
func (f *Fingerprint) Equal(other *Fingerprint) bool {
	return same(reflect.ValueOf(f), reflect.ValueOf(other), false)
}

// Equal reports whether two reports say the same.
func (r *AllocReport) Equal(other *AllocReport) bool {
	return same(reflect.ValueOf(r), reflect.ValueOf(other), false)
}

// Equal reports whether two schedules say the same.
func (p *Periodic) Equal(other *Periodic) bool {
	return same(reflect.ValueOf(p), reflect.ValueOf(other), false)
}

// Restarts reports whether taking a group from one spec to the next needs its tasks restarted.
func Restarts(from, to *JobSpec, group string) bool {
	// A job's meta reaches its tasks' environment.
	return !same(reflect.ValueOf(from.Meta), reflect.ValueOf(to.Meta), true) ||
		!same(reflect.ValueOf(from.Group(group)), reflect.ValueOf(to.Group(group)), true) ||
		!same(reflect.ValueOf(meshed(from.Group(group))), reflect.ValueOf(meshed(to.Group(group))), true)
}

// meshed returns those parts of a group's services that its sidecars and its tasks' environment are made from.
func meshed(g *TaskGroup) (parts []api.Service) {
	for _, s := range cmp.Or(g, new(TaskGroup)).Services {
		if HasSidecar(s) {
			sidecar := &api.ConsulSidecarService{Port: s.Connect.SidecarService.Port, Proxy: s.Connect.SidecarService.Proxy}
			parts = append(parts, api.Service{Name: s.Name, PortLabel: s.PortLabel, Connect: &api.ConsulConnect{SidecarService: sidecar}})
		} else if s.Connect != nil {
			parts = append(parts, api.Service{Name: s.Name, TaskName: s.TaskName})
		}
	}
	return parts
}

// same walks two values together. With skipInPlace it passes over the fields
// that can change under a running task.
func same(a, b reflect.Value, skipInPlace bool) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return a.IsValid() == b.IsValid() && !a.IsValid()
	}
	switch a.Kind() {
	case reflect.Pointer:
		return a.Equal(b) || same(a.Elem(), b.Elem(), skipInPlace)
	case reflect.Interface:
		return same(a.Elem(), b.Elem(), skipInPlace)
	case reflect.Struct:
		for i := range a.NumField() {
			if skipInPlace && a.Type().Field(i).Tag.Get("change") == "inplace" {
				continue
			}
			if !same(a.Field(i), b.Field(i), skipInPlace) {
				return false
			}
		}
		return true
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		for i := range a.Len() {
			if !same(a.Index(i), b.Index(i), skipInPlace) {
				return false
			}
		}
		return true
	case reflect.Map:
		for key, value := range a.Seq2() {
			if !same(value, b.MapIndex(key), skipInPlace) {
				return false
			}
		}
		return a.Len() == b.Len()
	default:
		return a.Equal(b)
	}
}
