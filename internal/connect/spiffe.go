// Package connect makes the certificates of the service mesh: its roots, each
// datacenter's intermediate, and the leaves that name services. It knows nothing of the store.
package connect

import (
	"net/url"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A ServiceID is the SPIFFE identity of a service.
type ServiceID struct{ TrustDomain, Datacenter, Service string }

// URI is the identity as a certificate holds it.
func (id ServiceID) URI() *url.URL {
	path := "/ns/default/dc/" + id.Datacenter + "/svc/"
	return &url.URL{Scheme: "spiffe", Host: id.TrustDomain, Path: path + id.Service, RawPath: path + url.PathEscape(id.Service)}
}

// ParseServiceID reads what URI wrote.
func ParseServiceID(uri string) (ServiceID, error) {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "spiffe" && u.Host != "" {
		rest, inDefault := strings.CutPrefix(u.EscapedPath(), "/ns/default/dc/")
		datacenter, escaped, _ := strings.Cut(rest, "/svc/")
		service, err := url.PathUnescape(escaped)
		if err == nil && inDefault && datacenter != "" && service != "" && !strings.Contains(datacenter+escaped, "/") {
			return ServiceID{strings.ToLower(u.Host), datacenter, service}, nil
		}
	}
	return ServiceID{}, model.Invalidf("%q is not the SPIFFE ID of a service", uri)
}
