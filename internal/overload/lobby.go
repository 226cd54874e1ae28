package overload

import (
	"container/list"
	"io"
	"sync"
)

// lobby holds the connections of agents' ports that may be anybody's, oldest first.
var lobby struct {
	sync.Mutex
	list.List
}

// Unproven holds a connection on sufferance until leave, which may be called twice. Near the limit of open
// files all but the newest few such are closed, so silent strangers neither use those up nor keep out a peer.
func Unproven(conn io.Closer) (leave func()) {
	lobby.Lock()
	defer lobby.Unlock()
	place, spared := lobby.PushBack(conn), fileLimit()/64
	if lobby.Len() > spared && inLast(fileLimit()/4) {
		for lobby.Len() > spared {
			_ = lobby.Remove(lobby.Front()).(io.Closer).Close()
		}
	}
	return func() {
		lobby.Lock()
		defer lobby.Unlock()
		lobby.Remove(place)
	}
}
