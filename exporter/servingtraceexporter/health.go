package servingtraceexporter

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"
)

// logInterval keeps errors that differ only in a port or an id from filling the log.
const logInterval = time.Minute

// health shows the latest outcome in the component's status, and its changes in the log.
type health struct {
	host   component.Host
	logger *zap.Logger

	mutex sync.Mutex
	// shown and logged are the errors' texts. They are empty while all is well.
	shown, logged string
	loggedAt      time.Time
}

func (h *health) observe(err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err == nil {
		if h.shown != "" {
			h.logger.Info("The back end takes spans again")
			componentstatus.ReportStatus(h.host, componentstatus.NewEvent(componentstatus.StatusOK))
		}
		h.shown, h.logged, h.loggedAt = "", "", time.Time{}
		return
	}
	text := err.Error()
	if text != h.logged && time.Since(h.loggedAt) >= logInterval {
		h.logged, h.loggedAt = text, time.Now()
		h.logger.Warn("The back end does not take spans; trying again", zap.Error(err))
	}
	if text != h.shown {
		h.shown = text
		componentstatus.ReportStatus(h.host, componentstatus.NewRecoverableErrorEvent(err))
	}
}
