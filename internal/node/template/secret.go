package template

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/taskenv"
	"github.com/muster/muster/internal/node/template/render"
)

const secretsFile = "secrets.json"

// SecretHook reads a task's secret blocks once, for ${secret.NAME.KEY}. A later agent gives the task the same values.
func (e *Engine) SecretHook(ctx context.Context, s *runner.Scope) error {
	blocks := s.Task().Secrets
	if len(blocks) == 0 {
		return nil
	}
	var values taskenv.Secrets
	if !s.Recall(secretsFile, &values) {
		values = taskenv.Secrets{}
		for _, block := range blocks {
			if err := e.readSecret(ctx, s, block, values); err != nil {
				return fmt.Errorf("cannot read the secret %q: %w", block.Name, err)
			}
		}
		s.Remember(secretsFile, values)
	}
	s.Defer(func() { s.Forget(secretsFile) })
	runner.Share(s, values)
	return nil
}

func (e *Engine) readSecret(ctx context.Context, s *runner.Scope, block *api.Secret, into taskenv.Secrets) error {
	env, err := s.OwnEnv()
	if err != nil {
		return err
	}
	text, err := secretTemplate(block, env.Text(block.Path))
	if err != nil {
		return err
	}
	r, progress := e.newReader(s), new(evaluation)
	defer r.follow(nil)
	var items map[string]json.RawMessage
	err = r.await(ctx, func() ([]*evaluation, error) {
		output, made, err := r.evaluate(ctx, progress, func() (render.Request, error) { return render.Request{Text: text}, nil })
		if !made {
			return []*evaluation{progress}, err
		}
		return nil, json.Unmarshal(output, &items)
	})
	for key, raw := range items {
		var value string
		if json.Unmarshal(raw, &value) != nil { // a number or a list stays JSON
			value = string(raw)
		}
		into["secret."+block.Name+"."+key] = value
	}
	return err
}

// secretTemplate writes a block as a template that gives its items in JSON.
func secretTemplate(block *api.Secret, path string) (string, error) {
	setting, known := map[string]string{"nomad": "namespace", "vault": "engine"}[block.Provider]
	if !known {
		return "", fmt.Errorf("muster has the providers nomad and vault, and no plugins such as %q", block.Provider)
	}
	if len(block.Env) > 0 {
		return "", fmt.Errorf("the provider %s takes no env block", block.Provider)
	}
	for _, name := range slices.Sorted(maps.Keys(block.Config)) {
		if _, isText := block.Config[name].(string); name != setting || !isText {
			return "", fmt.Errorf("the config of the provider %s takes only a text for %s, not this %s", block.Provider, setting, name)
		}
	}
	value, _ := block.Config[setting].(string)
	if block.Provider == "nomad" {
		if value != "" {
			path += "@" + value
		}
		return fmt.Sprintf(`{{with nomadVar %q}}{{toJSON .ItemsMap}}{{else}}{}{{end}}`, path), nil
	}
	field, known := map[string]string{"kv": ".Data", "kv_v2": ".Data.data"}[cmp.Or(value, "kv")]
	if !known {
		return "", fmt.Errorf("the engine is kv or kv_v2, not %q", value)
	}
	return fmt.Sprintf(`{{with secret %q}}{{toJSON %s}}{{end}}`, path, field), nil
}
