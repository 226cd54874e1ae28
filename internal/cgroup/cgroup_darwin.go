package cgroup

import "errors"

// Members is empty, since there are no groups here.
func (Group) Members() []int { return nil }

// OOMKilled is false.
func (Group) OOMKilled() bool { return false }

// Usage fails.
func (Group) Usage() (Usage, error) { return Usage{}, errors.ErrUnsupported }

// Remove has nothing to do.
func (Group) Remove() error { return nil }
