package allocdir

import "errors"

func allow(string, []uint32) error { return errors.ErrUnsupported }
