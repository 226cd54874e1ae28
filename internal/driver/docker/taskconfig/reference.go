package taskconfig

import (
	"cmp"
	"strings"
)

// DockerHub is the registry of an image whose name gives none.
const DockerHub = "docker.io"

// A Reference names an image.
type Reference struct {
	Repository, Tag, Digest string
	// Archive is the file that holds it, for the likes of oci-archive:local/app.tar.
	Archive string
}

// ParseReference divides a name, and leaves it to the engine to judge the parts.
func ParseReference(name string) (r Reference) {
	for _, transport := range []string{"oci-archive:", "docker-archive:"} {
		if path, ok := strings.CutPrefix(name, transport); ok {
			return Reference{Archive: path}
		}
	}
	for _, scheme := range []string{"docker://", "https://", "http://"} {
		name = strings.TrimPrefix(name, scheme)
	}
	r.Repository, r.Digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(r.Repository, ":"); colon > strings.LastIndex(r.Repository, "/") {
		r.Repository, r.Tag = r.Repository[:colon], r.Repository[colon+1:]
	}
	return r
}

// Version is the digest, or else the tag.
func (r Reference) Version() string { return cmp.Or(r.Digest, r.Tag, "latest") }

func (r Reference) String() string {
	if r.Digest != "" {
		return r.Repository + "@" + r.Digest
	}
	return r.Repository + ":" + r.Version()
}

// Registry is the host that serves the image.
func (r Reference) Registry() string {
	if first, _, ok := strings.Cut(r.Repository, "/"); ok && (first == "localhost" || strings.ContainsAny(first, ".:")) {
		return Registry(first)
	}
	return DockerHub
}

// Registry gives one name to the ways of writing a registry's address.
func Registry(address string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return DockerHub
	}
	return host
}
