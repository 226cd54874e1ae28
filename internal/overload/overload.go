// Package overload keeps callers from using up what the agent needs for its own work:
// descriptors, memory and the processors. These belong to the process, and so do the limits.
package overload

import (
	"errors"
	"fmt"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

const (
	// Patience is how long a request may wait in a queue before it is refused.
	Patience = 10 * time.Second
	// RetryAfter is the header's value, in seconds, in each refusal.
	RetryAfter = "1"
)

// ErrShed marks a request that changed nothing, and was refused to spare the agent.
var ErrShed = errors.New("the agent is overloaded")

// Shed counts a refusal for want of a resource, and returns it.
func Shed(resource, reason string) error {
	metrics.IncrCounterWithLabels([]string{"agent", "shed"}, 1, []metrics.Label{{Name: "resource", Value: resource}})
	return fmt.Errorf("%w: %s", ErrShed, reason)
}
