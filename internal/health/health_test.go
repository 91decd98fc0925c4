package health_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/servingtrace/servingtrace/internal/health"
)

// host keeps each status as its error's text, or "ok".
type host struct {
	component.Host
	statuses []string
}

func (h *host) Report(event *componentstatus.Event) {
	switch event.Status() {
	case componentstatus.StatusOK:
		h.statuses = append(h.statuses, "ok")
	case componentstatus.StatusRecoverableError:
		h.statuses = append(h.statuses, event.Err().Error())
	default:
		h.statuses = append(h.statuses, event.Status().String())
	}
}

// observe reports outcomes with a pause after each. An empty one is a success.
func observe(t *testing.T, pause time.Duration, outcomes ...string) (statuses, log []string) {
	synctest.Test(t, func(*testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		h := &host{}
		reporter := health.Reporter{Host: h, Logger: zap.New(core), Failing: "failing", Recovered: "recovered"}
		for _, outcome := range outcomes {
			var err error
			if outcome != "" {
				err = errors.New(outcome)
			}
			reporter.Observe(err)
			time.Sleep(pause)
		}
		statuses = h.statuses
		for _, entry := range logs.All() {
			line := entry.Message
			if cause, ok := entry.ContextMap()["error"].(string); ok {
				line += ": " + cause
			}
			log = append(log, line)
		}
	})
	return statuses, log
}

func TestSuccessAloneSaysNothing(t *testing.T) {
	statuses, log := observe(t, time.Second, "", "")
	assert.Empty(t, statuses)
	assert.Empty(t, log)
}

func TestAnErrorThatLastsIsToldOnce(t *testing.T) {
	statuses, log := observe(t, time.Hour, "a", "a", "a", "", "")
	assert.Equal(t, []string{"a", "ok"}, statuses)
	assert.Equal(t, []string{"failing: a", "recovered"}, log)
}

func TestChangingErrorsAllShowInTheStatusAndOnceAMinuteInTheLog(t *testing.T) {
	statuses, log := observe(t, 25*time.Second, "a", "b", "c", "d", "e")
	assert.Equal(t, []string{"a", "b", "c", "d", "e"}, statuses)
	assert.Equal(t, []string{"failing: a", "failing: d"}, log)
}

func TestAnErrorThatReturnsIsToldAgainAtOnce(t *testing.T) {
	statuses, log := observe(t, time.Second, "a", "", "a")
	assert.Equal(t, []string{"a", "ok", "a"}, statuses)
	assert.Equal(t, []string{"failing: a", "recovered", "failing: a"}, log)
}
