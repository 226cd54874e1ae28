package nomadapi

import (
	"errors"
	"net/http"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// ForTasks guards the tasks' sockets. They take no certificate, so they need a valid token even with ACLs off.
func (a *API) ForTasks(next http.Handler) http.Handler {
	tokenOf := a.Face().Token
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := tokenOf(&route.Request{Request: r})
		if token == "" {
			route.Refuse(w, http.StatusUnauthorized, "Unauthorized: the task API needs a token, such as the task's identity")
			return
		}
		switch _, err := a.Tokens.Identify(r.Context(), token); {
		case errors.Is(err, model.ErrForbidden):
			route.Refuse(w, http.StatusForbidden, err.Error())
		case err != nil:
			route.Refuse(w, http.StatusServiceUnavailable, err.Error())
		default:
			next.ServeHTTP(w, r)
		}
	})
}
