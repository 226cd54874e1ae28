package route

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/model"
)

const (
	// maxMessage bounds what a client may send at once.
	maxMessage = 256 << 10
	// MaxCloseReason is the most of an error's text that a WebSocket can end with.
	MaxCloseReason = 123
)

// A Conversation is a reply that takes over the request's WebSocket. Its context ends with the caller's
// grant or with the agent, and the socket is then closed. An error becomes the reason for the close.
//
// Like any GET, the request may be sent again if its answer is lost. So a conversation
// must do nothing that matters until it has heard from the client.
type Conversation func(context.Context, *websocket.Conn) error

func (r *Request) wantsSocket() bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// Socket accepts the request's WebSocket, once. Only the destination may call it.
func (r *Request) Socket() (_ *websocket.Conn, err error) {
	if r.socket != nil {
		return r.socket, nil
	}
	if !r.wantsSocket() {
		return nil, model.Invalidf("this route needs a WebSocket")
	}
	// The Guard of the agent that the browser called has checked the origin.
	if r.socket, err = websocket.Accept(r.w, r.Request, &websocket.AcceptOptions{InsecureSkipVerify: true}); err != nil {
		return nil, errRefusedSocket
	}
	r.socket.SetReadLimit(maxMessage)
	return r.socket, nil
}

var errRefusedSocket = errors.New("the upgrade was refused, and the client has been told why")

func (r *Request) converse(talk Conversation) error {
	socket, err := r.Socket()
	if err != nil {
		return err
	}
	ctx := r.Context()
	hangUp := func() {
		reason := "Permission denied: the token was revoked or changed"
		if errors.Is(context.Cause(ctx), http.ErrServerClosed) {
			reason = "the agent is shutting down"
		}
		_ = socket.Close(websocket.StatusGoingAway, reason)
	}
	defer context.AfterFunc(ctx, hangUp)()
	switch err := talk(ctx, socket); {
	case ctx.Err() != nil:
		hangUp()
	case err != nil:
		return err
	default:
		_ = socket.Close(websocket.StatusNormalClosure, "")
	}
	return nil
}

// refuseSocket gives an error as the reason for a close, since a browser shows a page nothing of a refused upgrade.
func (r *Request) refuseSocket(status int, message string) {
	code := websocket.StatusInternalError
	if status < http.StatusInternalServerError {
		code = websocket.StatusPolicyViolation
	}
	if socket, err := r.Socket(); err == nil {
		_ = socket.Close(code, strings.ToValidUTF8(message[:min(len(message), MaxCloseReason)], ""))
	}
}
