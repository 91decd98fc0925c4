package integration_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/store"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

var storeFrom = flag.String("store-from", "", "write the current format's fixtures, replaying into this empty folder, whose path they then hold")

// storedState is what a receiver and a processor had stored when they were killed
// in the middle of a recording. The fixtures of released formats never change.
type storedState struct {
	Recording string
	// Sent counts the request spans that had gone out.
	Sent int
	Data map[string][]byte
}

func stateFolder(t *testing.T) string { return filepath.Join(testkit.Root(t), "testdata", "state") }

func TestStoredStateOfEveryFormatOpensWhole(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(stateFolder(t), "*.json"))
	require.NoError(t, err)
	require.Contains(t, paths, statePath(t, "serve-preempt"), "the current format has no fixture")
	for _, path := range paths {
		var state storedState
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &state))
		whole := derive(t, testkit.Prof(t, state.Recording))

		synctest.Test(t, func(t *testing.T) {
			c := newCollector(testkit.Prof(t, state.Recording)).withStorage()
			c.host.Data = state.Data
			c.start(t)
			time.Sleep(time.Minute)
			c.stop(t)

			requests := c.sink.Spans().Named("request")
			assert.Len(t, requests.Names(), len(whole.Named("request"))-state.Sent, path)
			for _, got := range requests {
				want := nearest(whole.Requests(got.Attrs[semconv.RequestID].(string)), got)
				assert.Equal(t, want.String(), got.String(), path)
				assert.Equal(t, want.Descendants().Names(), got.Descendants().Names(), path)
			}
		})
	}
}

func statePath(t *testing.T, recording string) string {
	return filepath.Join(stateFolder(t), fmt.Sprintf("format-%d-%s.json", store.Version, recording))
}

func TestWriteStoredState(t *testing.T) {
	if *storeFrom == "" {
		t.Skip("runs only with -store-from")
	}
	for _, recording := range []string{"serve-preempt", "mindie-swap"} {
		processes, dir := testkit.Load(t, recording), filepath.Join(*storeFrom, recording)
		state := storedState{Recording: recording}
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(dir).withStorage()
			c.start(t)
			replayed := make(chan error)
			go func() { replayed <- testkit.Replay(dir, processes, seeded(recording, 7), maxCommitDelay) }()
			for state.Sent < 5 {
				time.Sleep(10 * time.Millisecond)
				synctest.Wait()
				state.Sent = len(c.sink.Spans().Named("request"))
			}
			c.kill()
			state.Sent, state.Data = len(c.sink.Spans().Named("request")), c.host.Data
			require.NoError(t, <-replayed)
		})
		data, err := json.MarshalIndent(state, "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(statePath(t, recording), append(data, '\n'), 0o600))
	}
}
