// Package render turns a template, and the answers to its queries, into text.
//
// A template is a program that nothing can interrupt, and it can exhaust memory
// or the stack. So it runs in a process of its own, which has no environment,
// holds no credentials and makes no request: it names the queries that it needs,
// and is run again once the agent has their answers.
package render

import "time"

// The limits of one rendering.
const (
	MaxText   = 4 << 20 // of a template, or of a file that it reads
	maxOutput = 16 << 20
	maxMemory = 512 << 20
	maxTime   = 10 * time.Second
	// maxQueries bounds the requests that one template can have the agent keep open.
	maxQueries = 4096
)

// A Source is what answers a query.
type Source string

// The sources. Their names are a stored format.
const (
	Consul Source = "consul"
	Nomad  Source = "nomad"
	Vault  Source = "vault"
	File   Source = "file"
)

// A Query is an HTTP request without its credentials, or the reading of a file.
type Query struct {
	Source Source
	Path   string // with its parameters
	Body   string // only a write to Vault has one
}

// An Answer is the reply to a query.
type Answer struct {
	Status int
	Body   []byte
}

// A Request is all that a rendering depends on.
type Request struct {
	Text, LeftDelim, RightDelim string
	ErrorOnMissingKey           bool
	Denied                      []string // functions, with * for any text
	Env                         map[string]string
	Namespace, VaultNamespace   string
	Answers                     map[Query]Answer
}

// A Result has its Output only if nothing is Missing and there is no Failure.
type Result struct {
	Output []byte
	// Queries are those that the template makes, given the answers that it had.
	Queries []Query
	// Missing names what the template waits for, with the reason if there is one.
	Missing []string
	Failure string
}

// size is how much of the agent's memory the result would take.
func (r Result) size() int {
	size := len(r.Output)
	for _, query := range r.Queries {
		size += len(query.Path) + len(query.Body)
	}
	for _, name := range r.Missing {
		size += len(name)
	}
	return size
}
