package config

import "time"

// Template is the client's template block.
type Template struct {
	FunctionDenylist []string      `setting:"function_denylist|function_blacklist"`
	UseConsulToken   bool          `setting:"use_client_consul_token"`
	BlockQueryWait   time.Duration `setting:"block_query_wait"`
	WaitMin          time.Duration `setting:"wait.min,zero"`
	WaitMax          time.Duration `setting:"wait.max,zero"`
	BoundMin         time.Duration `setting:"wait_bounds.min,zero"`
	BoundMax         time.Duration `setting:"wait_bounds.max,zero"`
}
