package nomadapi

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/muster/muster/internal/route"
)

func refuse(err error) route.Handler { return func(*route.Request) (any, error) { return nil, err } }

func noContent(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

// bullets lays out warnings as Nomad does.
func bullets(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	heading := "1 warning"
	if len(warnings) > 1 {
		heading = fmt.Sprint(len(warnings), " warnings")
	}
	return heading + ":\n\n* " + strings.Join(warnings, "\n* ")
}
