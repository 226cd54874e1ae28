package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/textfile"
)

// credentials are the task's own, or else those of the plugin's file, or else those of its helper, or else none.
func (d *Driver) credentials(ctx context.Context, c *taskconfig.Config, registry string) (found engine.Credentials, err error) {
	for _, auth := range c.Auth {
		if auth.Username != "" || auth.Password != "" {
			return engine.Credentials{Username: auth.Username, Password: auth.Password, ServerAddress: auth.ServerAddress}, nil
		}
	}
	if path := d.Plugin.Auth.Config; path != "" {
		if found, err = fromFile(ctx, path, registry); err != nil || found != (engine.Credentials{}) {
			return found, err
		}
	}
	return fromHelper(ctx, d.Plugin.Auth.Helper, registry)
}

// fromFile reads what `docker login` writes. It does so at each pull, since tokens are renewed.
func fromFile(ctx context.Context, path, registry string) (found engine.Credentials, err error) {
	var file struct {
		Auths       map[string]struct{ Auth, Username, Password, IdentityToken string }
		CredHelpers map[string]string
		CredsStore  string
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return found, err
	}
	if text, err = textfile.Decode(text); err != nil || json.Unmarshal(text, &file) != nil {
		return found, fmt.Errorf("%s is not a Docker configuration file", path)
	}
	for address, helper := range file.CredHelpers {
		if taskconfig.Registry(address) == registry {
			return fromHelper(ctx, helper, registry)
		}
	}
	for address, entry := range file.Auths {
		if taskconfig.Registry(address) != registry || entry.Auth+entry.Username+entry.IdentityToken == "" {
			continue
		}
		pair, err := base64.StdEncoding.DecodeString(entry.Auth)
		if err != nil {
			return found, fmt.Errorf("the auth of %s in %s is not base64", address, path)
		}
		user, password, _ := strings.Cut(string(pair), ":")
		return engine.Credentials{
			Username: cmp.Or(user, entry.Username), Password: cmp.Or(password, entry.Password), IdentityToken: entry.IdentityToken, ServerAddress: address,
		}, nil
	}
	return fromHelper(ctx, file.CredsStore, registry)
}

// fromHelper asks the program docker-credential-NAME, if there is a name.
func fromHelper(ctx context.Context, name, registry string) (found engine.Credentials, _ error) {
	if name == "" {
		return found, nil
	}
	if registry == taskconfig.DockerHub {
		registry = "https://index.docker.io/v1/" // under which helpers keep it
	}
	program := "docker-credential-" + name
	helper := exec.CommandContext(ctx, program, "get")
	helper.Stdin, helper.WaitDelay = strings.NewReader(registry), time.Second
	output, err := helper.Output()
	var reply struct{ Username, Secret string }
	switch {
	case err != nil && bytes.Contains(output, []byte("credentials not found")):
		return found, nil
	case err != nil: // its output could hold a secret, and this becomes an event
		return found, fmt.Errorf("%s failed: %w", program, err)
	case json.Unmarshal(output, &reply) != nil:
		return found, fmt.Errorf("%s did not answer in JSON", program)
	case reply.Username == "<token>":
		return engine.Credentials{IdentityToken: reply.Secret, ServerAddress: registry}, nil
	}
	return engine.Credentials{Username: reply.Username, Password: reply.Secret, ServerAddress: registry}, nil
}
