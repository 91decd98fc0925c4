//go:build !linux

package supervise

import "errors"

func limitMemory(int, uint64) error { return errors.ErrUnsupported }
