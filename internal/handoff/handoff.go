// Package handoff lets one batch be worked on while the next is made.
package handoff

// Line runs one job at a time beside its caller. The zero Line is ready for use.
type Line struct {
	// working gives the result of the job under way, and is nil if there is none.
	working chan error
	err     error
}

// Start waits for the job before. If one has failed, it returns that error and starts nothing.
func (l *Line) Start(job func() error) error {
	if err := l.Wait(); err != nil {
		return err
	}
	working := make(chan error, 1)
	l.working = working
	go func() { working <- job() }()
	return nil
}

// Wait returns once no job is under way, with the first error.
func (l *Line) Wait() error {
	if l.working != nil {
		l.err, l.working = <-l.working, nil
	}
	return l.err
}
