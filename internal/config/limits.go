package config

import (
	"time"

	"github.com/muster/muster/internal/model"
)

// Limits bound what callers may use.
type Limits struct {
	// How many connections one address may have open to an HTTP API; 0 is no limit.
	HTTPMaxConnsPerClient int `setting:"http_max_conns_per_client,zero,reload"`
	// How long a caller has for the TLS handshake. With 0, it has as long as for its request's header.
	HTTPSHandshakeTimeout time.Duration `setting:"https_handshake_timeout,zero"`
	// How many connections one address may have open to the RPC port before they are admitted; 0 is no limit.
	RPCMaxConnsPerClient int `setting:"rpc_max_conns_per_client,zero"`
	// How long a connection to the RPC port has to be admitted; 0 is no limit.
	RPCHandshakeTimeout time.Duration `setting:"rpc_handshake_timeout,zero"`
}

// HTTPLimits bound one request to an HTTP server.
type HTTPLimits struct {
	// The size of the largest header.
	MaxHeaderBytes int `setting:"max_header_bytes"`
	// How long a request's header may take to arrive.
	ReadHeaderTimeout time.Duration `setting:"read_header_timeout"`
	// How long a whole request may take to arrive; 0 is no limit.
	ReadTimeout time.Duration `setting:"read_timeout,zero"`
	// How long a reply may take, a blocking query's included; 0 is no limit.
	WriteTimeout time.Duration `setting:"write_timeout,zero"`
	// How long a connection may stay open between requests.
	IdleTimeout time.Duration `setting:"idle_timeout"`
}

// DefaultHTTPLimits are those of every HTTP server that has no settings for them.
func DefaultHTTPLimits() HTTPLimits {
	return HTTPLimits{MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}

// JobLimits bound the jobs that a server takes.
type JobLimits struct {
	// The priority of a job that names none.
	JobDefaultPriority int `setting:"job_default_priority"`
	// The highest priority that a job may have, from 100 to 32766.
	JobMaxPriority int `setting:"job_max_priority"`
	// The most that the counts of a job's groups may add up to. It is never more than 50000, which 0 stands for.
	JobMaxCount int `setting:"job_max_count,zero"`
}

func (l *loader) resolveJobLimits() {
	s := &l.agent.Server.JobLimits
	if s.JobMaxPriority < 100 || s.JobMaxPriority > model.MaxPriority {
		l.refuse("server.job_max_priority", "must be from 100 to %d, not %d", model.MaxPriority, s.JobMaxPriority)
	} else if s.JobDefaultPriority > s.JobMaxPriority {
		l.refuse("server.job_default_priority", "is %d, which is more than job_max_priority", s.JobDefaultPriority)
	}
	if s.JobMaxCount == 0 || s.JobMaxCount > model.MaxCount {
		l.note("server.job_max_count", "cannot raise the limit of %d for a job", model.MaxCount)
		s.JobMaxCount = model.MaxCount
	}
}
