package agent

import (
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// notifySocket takes systemd's address out of the environment, so that no task or check can speak for the agent.
var notifySocket = sync.OnceValue(func() string {
	defer os.Unsetenv("NOTIFY_SOCKET") // it cannot fail with this name
	return os.Getenv("NOTIFY_SOCKET")
})

// notify tells systemd, if it has started the agent, of a state as sd_notify(3) names it.
func (a *Agent) notify(state string) {
	if notifySocket() == "" {
		return
	}
	conn, err := net.Dial("unixgram", notifySocket())
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		_, err = io.WriteString(conn, state)
	}
	if err != nil {
		a.logger.Warn("cannot notify systemd", "error", err)
	}
}

// notifyReloading has the time by which Type=notify-reload tells this reload from an earlier one.
func (a *Agent) notifyReloading() {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has that clock
	a.notify("RELOADING=1\nMONOTONIC_USEC=" + strconv.FormatInt(now.Nano()/1e3, 10))
}
