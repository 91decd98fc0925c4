package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A back end can ask for maxWaits waits in a row, of up to maxWait each, before they count towards --timeout.
const (
	maxWaits = 3
	maxWait  = 5 * time.Minute
)

var errLongWait = errors.New("the back end asks for too long a wait")

// deliveryWatch gives up on a back end that takes nothing, and tells the user what holds an export up.
// The exporter calls it from the goroutine that sends.
type deliveryWatch struct {
	console *console
	timeout time.Duration

	// old is whether back ends may refuse the spans for their age.
	old      bool
	rejected int

	// timer cancels the batch under way. A deadline would not do: it cannot be moved.
	timer  *time.Timer
	cancel context.CancelCauseFunc
	// waits counts those that the back end asked for since it last took spans.
	waits int
}

// begin returns the context for sending one batch.
func (w *deliveryWatch) begin(ctx context.Context) (watched context.Context, stop func()) {
	watched, cancel := context.WithCancelCause(ctx)
	w.cancel = cancel
	w.timer = time.AfterFunc(w.timeout, func() { cancel(context.DeadlineExceeded) })
	return watched, func() {
		w.timer.Stop()
		cancel(nil)
	}
}

// whyStopped ends the sentence that says which spans the back end did not take.
func (w *deliveryWatch) whyStopped(watched context.Context) string {
	if errors.Is(context.Cause(watched), errLongWait) {
		return fmt.Sprintf("but asks for a wait of over %s; a longer --timeout would grant it", maxWait)
	}
	return fmt.Sprint("within ", w.timeout)
}

func (w *deliveryWatch) Old(age time.Duration) {
	w.old = true
	w.console.warn(fmt.Sprintf("the spans are %s old. Jaeger's search looks back one hour by default, Tempo's may "+
		"miss them, and some hosted back ends drop them; --shift-to-now avoids that", age))
}

func (w *deliveryWatch) Accepted() {
	w.waits = 0
	w.timer.Reset(w.timeout)
}

func (w *deliveryWatch) Rejected(spans int) { w.rejected += spans }

func (w *deliveryWatch) Pacing(wait time.Duration) { w.timer.Reset(wait + w.timeout) }

func (w *deliveryWatch) Throttled(wait time.Duration) {
	w.waits++
	switch {
	case wait > max(maxWait, w.timeout):
		w.cancel(errLongWait)
	case w.waits <= maxWaits:
		w.timer.Reset(wait + w.timeout)
		w.console.progress("waiting %s, as the back end asks", wait.Round(time.Second))
	}
}
