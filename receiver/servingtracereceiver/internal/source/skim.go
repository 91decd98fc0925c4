package source

import "github.com/servingtrace/servingtrace/internal/event"

// Skimmer is a File that can find the beginnings of requests much faster than it can be read.
type Skimmer interface {
	// Skim visits at least its Arrived and Queued events. They are valid during the visit only.
	Skim(engine string, visit func(*event.Event)) error
}
