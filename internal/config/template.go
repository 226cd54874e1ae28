package config

import "time"

// Template is the client's template block.
type Template struct {
	// Functions that templates may not call, besides `plugin` and `writeToFile`.
	FunctionDenylist []string `setting:"function_denylist|function_blacklist"`
	// Has templates read the Consul at `consul.address` with `consul.token`.
	UseConsulToken bool `setting:"use_client_consul_token"`
	// How long a template's blocking query waits.
	BlockQueryWait time.Duration `setting:"block_query_wait"`
	// How long data has to be still before a template is rendered again.
	WaitMin time.Duration `setting:"wait.min,zero"`
	// The longest that this may put it off.
	WaitMax time.Duration `setting:"wait.max,zero"`
	// The least `wait.min` that a job may ask for.
	BoundMin time.Duration `setting:"wait_bounds.min,zero"`
	// The most `wait.max` that a job may ask for.
	BoundMax time.Duration `setting:"wait_bounds.max,zero"`
}
