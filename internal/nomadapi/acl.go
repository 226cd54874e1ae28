package nomadapi

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/textfile"
)

// resetFile, in the leader's folder, allows another bootstrap. Writing it takes the machine, which is proof enough.
const resetFile = "acl-bootstrap-reset"

func (a *API) aclRoutes() []route.Route {
	return a.needingACLs(slices.Concat(
		[]route.Route{{Put: "/v1/acl/bootstrap", At: route.AuthoritativeRegion, Allow: route.Public, Do: route.With(a.bootstrap)}},
		a.tokenRoutes(), aclPolicyRoutes, roleRoutes, a.authMethodRoutes(), bindingRuleRoutes, a.loginRoutes(),
	))
}

// needingACLs refuses the routes where ACLs are off.
func (a *API) needingACLs(routes []route.Route) []route.Route {
	for i, plain := range routes {
		routes[i].Do = func(r *route.Request) (any, error) {
			if !a.Config.ACL.Enabled {
				return nil, model.Invalidf("ACL support disabled")
			}
			return plain.Do(r)
		}
	}
	return waitable(routes)
}

// goAuthoritative sends a request about something global on to the authoritative region, unless this is it.
func (a *API) goAuthoritative(r *route.Request, global bool) error {
	if global && !a.Replicator.IsAuthority() {
		return r.MoveTo(a.Replicator.Authority)
	}
	return nil
}

func (a *API) bootstrap(r *route.Request, body *struct{ BootstrapSecret model.Secret }) (*tokenView, error) {
	command := &store.BootstrapACL{Token: model.ACLToken{
		AccessorID: model.NewID(), SecretID: cmp.Or(body.BootstrapSecret, model.NewSecret()),
		Name: "Bootstrap Token", Type: model.ManagementToken, Global: true, CreateTime: model.Now(),
	}}
	if !isUUID(command.Token.SecretID) {
		return nil, model.Invalidf("invalid acl token")
	}
	var err error
	if command.ResetIndex, err = a.resetIndex(); err != nil {
		return nil, err
	}
	if err := command.Check(r.State()); err != nil { // so that strangers cannot fill the log
		return nil, err
	}
	err = writeRow(r, command, &command.Token.Stamp)
	return newTokenView(r.State(), &command.Token), err
}

func isUUID(secret model.Secret) bool {
	_, err := model.ParseID(string(secret)) // its error would quote the secret
	return err == nil
}

func (a *API) resetIndex() (uint64, error) {
	text, err := os.ReadFile(filepath.Join(a.Config.Server.DataDir, resetFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	text, errText := textfile.Decode(text)
	index, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if errText != nil || err != nil {
		return 0, model.Invalidf("the leader's file %s must hold the reset index and nothing else", resetFile)
	}
	return index, nil
}
