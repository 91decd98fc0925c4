package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheHeapsGoalFollowsWhatIsLive(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	goalIsBetween := func(least, most uint64) {
		t.Helper()
		assert.Eventually(t, func() bool {
			runtime.GC()
			goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
			metrics.Read(goal)
			megabytes := goal[0].Value.Uint64() / megabyte
			return least <= megabytes && megabytes <= most
		}, 20*time.Second, 10*time.Millisecond)
	}
	Pace()
	goalIsBetween(30, 38)

	held := make([]byte, 170*megabyte)
	goalIsBetween(250, 260)
	Keep()
	goalIsBetween(180, 205)
	runtime.KeepAlive(held)
}
