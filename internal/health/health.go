// Package health reports errors that a component waits out, in its status and in the log.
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
	// inStatus and inLog are the last error's text in each place. They are empty while all is well.
	inStatus, inLog string
	loggedAt        time.Time
}

// Observe takes the outcome of each attempt: its error, or nil.
func (h *Reporter) Observe(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err == nil {
		if h.inStatus != "" {
			h.Logger.Info(h.Recovered)
			componentstatus.ReportStatus(h.Host, componentstatus.NewEvent(componentstatus.StatusOK))
		}
		h.inStatus, h.inLog = "", ""
		h.loggedAt = time.Time{}
		return
	}
	text := err.Error()
	if text != h.inLog && time.Since(h.loggedAt) >= logInterval {
		h.inLog, h.loggedAt = text, time.Now()
		h.Logger.Warn(h.Failing, zap.Error(err))
	}
	if text != h.inStatus {
		h.inStatus = text
		componentstatus.ReportStatus(h.Host, componentstatus.NewRecoverableErrorEvent(err))
	}
}
