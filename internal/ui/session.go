package ui

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/muster/muster/internal/model"
)

const (
	keyHeader   = "X-Muster-Key"
	sessionLife = 7 * 24 * time.Hour
	// maxCookie is what every browser will keep.
	maxCookie = 4000
)

// A session is a browser's tokens, which no agent stores. Each is in a cookie that scripts cannot read,
// sealed by a random key that only the UI's origin holds. A bare token would not do: a browser
// sends a host's cookies to all its ports, and so to any task that serves a page there.
type session struct {
	request *http.Request
	key     [sha256.Size]byte
}

// keyOf looks in the query too, since a WebSocket or a download cannot set a header.
func keyOf(r *http.Request) string {
	if r.URL.Path == "/ui/from-node" {
		return cmp.Or(r.Header.Get(keyHeader), r.URL.Query().Get("key"))
	}
	return r.Header.Get(keyHeader)
}

func sessionOf(r *http.Request) session { return session{r, sha256.Sum256([]byte(keyOf(r)))} }

// cookie has a name of the key's own, so that the UIs on one host's ports keep apart.
func (s session) cookie(f face) *http.Cookie {
	owner := sha256.Sum256(s.key[:])
	return &http.Cookie{
		Name: fmt.Sprintf("muster-%s-%x", f, owner[:4]), Path: "/ui",
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: s.request.TLS != nil,
	}
}

func (s session) seal() cipher.AEAD {
	block, _ := aes.NewCipher(s.key[:]) // neither fails with a key of this size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// token is "" unless the cookie is there and opens.
func (s session) token(f face) model.Secret {
	for _, cookie := range s.request.CookiesNamed(s.cookie(f).Name) {
		sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // a bad one does not open
		if token, err := s.seal().Open(nil, nil, sealed, []byte(f)); err == nil {
			return model.Secret(token)
		}
	}
	return ""
}

func (s session) keep(w http.ResponseWriter, f face, token model.Secret) error {
	cookie := s.cookie(f)
	cookie.Value = base64.RawURLEncoding.EncodeToString(s.seal().Seal(nil, nil, []byte(token), []byte(f)))
	if len(cookie.Value) > maxCookie {
		return model.Invalidf("this token is too long for a browser to keep")
	}
	cookie.MaxAge = int(sessionLife.Seconds())
	http.SetCookie(w, cookie)
	return nil
}

func (s session) forget(w http.ResponseWriter, f face) {
	cookie := s.cookie(f)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}
