package source

import "errors"

var (
	// ErrNoSteps means that a trace is sound, and shows no step.
	ErrNoSteps = errors.New("the trace holds no steps")
	// ErrRepeated means that a file's steps are counted from another file.
	ErrRepeated = errors.New("its steps are already counted")
	// ErrCutShort is the Record.Err that stands for a trace's missing end.
	ErrCutShort = errors.New("the trace is cut short")
	// ErrTooLarge means that reading a trace would take more memory than a collector may use.
	ErrTooLarge = errors.New("the trace is too large for a collector")
)

// Worker is what tells whether two traces show the same steps.
type Worker struct {
	// Rank is event.Unknown, and World zero, if the file does not say.
	Rank, World int64
	// Replica is the data-parallel rank, or empty.
	Replica string
	// Group is shared by the files whose names say that they are ranks of one replica. It is empty if the name does not.
	Group string
	// Merged is whether the file joins the traces of several ranks, of which it gives the first.
	Merged bool
	// Leads is whether it is known to be the first rank of its engine.
	Leads bool
	// Whole is whether the file has its end.
	Whole bool
	// Batches holds each step's requests and tokens, as far as the file gives them.
	Batches [][2]int64
}
