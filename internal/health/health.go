// Package health reports errors that a component waits out, in its status and in the log.
package health

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/bounded"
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
		if h.inLog != "" {
			h.Logger.Info(h.Recovered)
		}
		if h.inStatus != "" {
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
	h.show(err)
}

// Show puts an error that is not waited out into the status alone, until the next outcome.
func (h *Reporter) Show(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.show(err)
}

func (h *Reporter) show(err error) {
	if text := err.Error(); text != h.inStatus {
		h.inStatus = text
		componentstatus.ReportStatus(h.Host, componentstatus.NewRecoverableErrorEvent(bounded.Error(err)))
	}
}
