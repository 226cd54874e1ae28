package network

import (
	"errors"

	"github.com/muster/muster/internal/model"
)

// Only Linux has a bridge.
type bridge struct{}

func newBridge(Config, Host) *bridge { return nil }

func (*bridge) attach(*lease) error   { return errors.ErrUnsupported }
func (*bridge) restore(*lease) error  { return errors.ErrUnsupported }
func (*bridge) detach(model.ID) error { return nil }
func (*bridge) answers() bool         { return false }
func (*bridge) close(bool) error      { return nil }

func raiseLoopback() error { return errors.ErrUnsupported }
