// Package health shows a component's passing faults.
package health

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"
)

// logInterval keeps errors that differ only in a port or an id from filling the log.
const logInterval = time.Minute

// Reporter shows the latest outcome in a component's status, and its changes in the log.
// It is safe for concurrent use.
type Reporter struct {
	Host   component.Host
	Logger *zap.Logger
	// Failing and Recovered are the log's messages.
	Failing, Recovered string

	mutex sync.Mutex
	// shown and logged are the errors' texts. They are empty while all is well.
	shown, logged string
	loggedAt      time.Time
}

// Observe is told the outcome of each attempt.
func (h *Reporter) Observe(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err == nil {
		if h.shown != "" {
			h.Logger.Info(h.Recovered)
			componentstatus.ReportStatus(h.Host, componentstatus.NewEvent(componentstatus.StatusOK))
		}
		h.shown, h.logged, h.loggedAt = "", "", time.Time{}
		return
	}
	text := err.Error()
	if text != h.logged && time.Since(h.loggedAt) >= logInterval {
		h.logged, h.loggedAt = text, time.Now()
		h.Logger.Warn(h.Failing, zap.Error(err))
	}
	if text != h.shown {
		h.shown = text
		componentstatus.ReportStatus(h.Host, componentstatus.NewRecoverableErrorEvent(err))
	}
}
