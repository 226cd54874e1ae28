package consulapi

import (
	"cmp"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// pathLink is the ID or the name in a request's path.
func pathLink(r *route.Request) api.ACLLink {
	return api.ACLLink{ID: strings.ToLower(r.PathValue("id")), Name: r.PathValue("name")}
}

// idToPut returns the ID in the path, which the body may repeat, or if the path has none an imported or a new one.
func idToPut(r *route.Request, noun, inBody string) (id string, update bool, _ error) {
	switch id = pathLink(r).ID; {
	case id == "" && r.Imports() && isOwnID(inBody):
		return strings.ToLower(inBody), false, nil
	case id == "" && inBody != "":
		return "", false, model.Invalidf("Cannot specify the ID when creating a new %s", strings.ToLower(noun))
	case id == "":
		return model.NewID().String(), false, nil
	case inBody != "" && !strings.EqualFold(id, inBody):
		return "", false, model.Invalidf("%s ID in URL and payload do not match", noun)
	}
	return id, true, nil
}

// isOwnID reports whether a caller may choose that ID.
func isOwnID(text string) bool {
	id, err := model.ParseID(text)
	return err == nil && [15]byte(id[:15]) != [15]byte{}
}

// secretOrNew takes a secret that the caller chose, or makes one.
func secretOrNew(secret model.Secret) (model.Secret, error) {
	if secret == "" {
		return model.NewSecret(), nil
	}
	if !isOwnID(string(secret)) {
		return "", model.Invalidf("Invalid Token: SecretID is not a valid UUID, or is a reserved one")
	}
	return secret, nil
}

// maxDescription bounds the free text of a policy, role or token.
const maxDescription = 4 << 10

// checkCommon refuses what no policy, role or token may have.
func checkCommon(description, namespace, partition string) error {
	if len(description) > maxDescription {
		return model.Invalidf("a Description may have at most %d bytes", maxDescription)
	}
	if cmp.Or(namespace, "default") != "default" || cmp.Or(partition, "default") != "default" {
		return model.Invalidf("namespaces and partitions belong to Consul Enterprise, and are not supported")
	}
	return nil
}
