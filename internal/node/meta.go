package node

import (
	"maps"
	"regexp"

	"github.com/muster/muster/internal/model"
)

// maxMeta bounds the bytes of dynamic metadata, which is in every registration.
const maxMeta = 64 << 10

// defaultMeta is what Nomad's nodes have unless told otherwise, and jobs may refer to.
func defaultMeta() map[string]string {
	const envoy = "docker.io/envoyproxy/envoy:v${NOMAD_envoy_version}"
	return map[string]string{
		"connect.sidecar_image": envoy, "connect.gateway_image": envoy,
		"connect.log_level": "info", "connect.proxy_concurrency": "1",
		"connect.transparent_proxy.default_uid": "101", "connect.transparent_proxy.default_outbound_port": "15001",
	}
}

// Meta is a node's metadata. Its maps never change.
type Meta struct {
	Meta    map[string]string  // Dynamic laid over Static
	Dynamic map[string]*string // nil hides a static key
	Static  map[string]string
}

func newMeta(static map[string]string, dynamic map[string]*string) Meta {
	m := Meta{Meta: maps.Clone(static), Dynamic: map[string]*string{}, Static: static}
	for key, value := range dynamic {
		if value != nil {
			m.Meta[key], m.Dynamic[key] = *value, value
		} else if _, hides := static[key]; hides {
			delete(m.Meta, key)
			m.Dynamic[key] = nil
		}
	}
	return m
}

// Meta returns the node's metadata, which the servers may not have yet.
func (n *Node) Meta() Meta {
	n.describing.Lock()
	defer n.describing.Unlock()
	return n.meta
}

// ApplyMeta durably sets keys, or unsets those that are nil, and tells the servers.
func (n *Node) ApplyMeta(changes map[string]*string) (Meta, error) {
	if len(changes) == 0 {
		return Meta{}, model.Invalidf("missing required Meta object")
	}
	dotted := regexp.MustCompile(`^[\pL_][\pL\pN_-]*(\.[\pL_][\pL\pN_-]*)*$`)
	for key := range changes {
		if !dotted.MatchString(key) {
			return Meta{}, model.Invalidf("%.100q is invalid; metadata keys must be valid dotted hcl identifiers", key)
		}
	}
	n.describing.Lock()
	defer n.describing.Unlock()
	dynamic := maps.Clone(n.meta.Dynamic)
	maps.Copy(dynamic, changes)
	meta, size := newMeta(n.meta.Static, dynamic), 0
	for key := range meta.Dynamic {
		size += len(key) + len(meta.Meta[key])
	}
	if size > maxMeta {
		return Meta{}, model.Invalidf("the node's dynamic metadata would be %d bytes, and the limit is %d", size, maxMeta)
	}
	if err := n.host.State.SaveMeta(meta.Dynamic); err != nil {
		return Meta{}, err
	}
	fingerprint := n.Fingerprint()
	n.meta, fingerprint.Meta = meta, model.NewLabels(meta.Meta)
	n.fingerprint.Store(&fingerprint)
	n.link.Refresh()
	return meta, nil
}
