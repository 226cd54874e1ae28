package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// introduction returns the node's introduction token, if it has one. The file is read
// at each try, so that a node which was refused can be given one without a restart.
func (a *Agent) introduction() model.Secret {
	client := &a.config.Client
	if given := cmp.Or(client.IntroToken, model.Secret(os.Getenv("NOMAD_CLIENT_INTRO_TOKEN"))); given != "" {
		return model.Secret(strings.TrimSpace(string(given)))
	}
	text, err := os.ReadFile(filepath.Join(client.StateDir, "intro_token.jwt"))
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.logger.Warn("cannot read the introduction token", "error", err)
	}
	return model.Secret(strings.TrimSpace(string(text)))
}
