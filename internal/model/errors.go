package model

import (
	"errors"
	"fmt"
)

// The kinds of refusal. Test for one with errors.Is; the faces turn them into status codes.
var (
	ErrInvalid     = errors.New("invalid")
	ErrNotFound    = errors.New("not found")
	ErrConflict    = errors.New("conflict")
	ErrForbidden   = errors.New("forbidden")
	ErrUnavailable = errors.New("unavailable")
)

// A refusal has a kind, which is no part of its text: scripts match on the text.
type refusal struct {
	error
	kind error
}

func (r refusal) Unwrap() []error { return []error{r.error, r.kind} }

// Invalidf refuses a request that can never succeed as it is written.
func Invalidf(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), ErrInvalid}
}

// NotFoundf refuses a request for something that does not exist.
func NotFoundf(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), ErrNotFound}
}

// Conflictf refuses a request that the present state rules out.
func Conflictf(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), ErrConflict}
}

// Forbiddenf refuses a caller who may not do this.
func Forbiddenf(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), ErrForbidden}
}

// Unavailablef refuses a request that changed nothing and may succeed later.
func Unavailablef(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), ErrUnavailable}
}
