package supervise

import "golang.org/x/sys/unix"

// limitMemory counts writable memory, and so not the address space that Go only reserves.
func limitMemory(pid int, bytes uint64) error {
	return unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil)
}
