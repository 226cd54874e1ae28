// Package supervisor holds a node's task processes and their logs.
package supervisor

// Main turns this process into the supervisor if it was started as one.
func Main() {}
