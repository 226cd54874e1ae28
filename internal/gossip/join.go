package gossip

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/retry"
)

// defaultPort is Nomad's. The library would take this server's own.
const defaultPort = "4648"

// Join meets the servers at the addresses, and returns how many answered. It fails only if none did.
func (p *Pool) Join(addresses []string) (int, error) {
	if len(addresses) == 0 {
		return 0, nil
	}
	addresses = slices.Clone(addresses)
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
		}
	}
	return p.serf.Join(addresses, true)
}

// KeepJoining tries the addresses until another server is known, or until a
// number of retries, unless that is 0, have failed.
func (p *Pool) KeepJoining(ctx context.Context, addresses []string, interval time.Duration, retries int) error {
	// Servers often share one list, and reaching itself is no success.
	self := p.Self()
	others := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		return address == net.JoinHostPort(self.Addr.String(), strconv.Itoa(int(self.Port))) ||
			address == net.JoinHostPort(self.Addr.String(), strconv.Itoa(p.wanPort))
	})
	for attempt := 0; len(others) > 0; attempt++ {
		result := make(chan error, 1)
		go func() { // it takes no context, and ends by its own timeouts
			_, err := p.Join(others)
			result <- err
		}()
		var err error
		select {
		case err = <-result:
		case <-ctx.Done():
			return nil
		}
		if err == nil && p.serf.NumNodes() > 1 {
			break
		}
		cause := "only this server answered"
		if err != nil {
			cause = strings.Join(strings.Fields(err.Error()), " ")
		}
		if retries > 0 && attempt == retries {
			return fmt.Errorf("joined no server in %d retries (retry_max): %s", retries, cause)
		}
		p.logger.Warn("joined no server yet", "error", cause, "retry_in", interval)
		if !retry.Sleep(ctx, interval) {
			return nil
		}
	}
	return nil
}
