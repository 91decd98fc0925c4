//go:build !unix

package child

import "os"

var passedOn = []os.Signal{os.Interrupt}

func isFromKeyboard(os.Signal) bool { return true }
