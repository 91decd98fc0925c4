//go:build e2e

package e2e

import (
	"debug/elf"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestTheShippedConfigsListenOnLoopbackOnly(t *testing.T) {
	testkit.Need(t, runtime.GOOS == "linux", "Linux, for a second loopback address")
	for _, configs := range [][]string{{"sidecar.yaml", "metrics.yaml"}, {"gateway/sidecar.yaml"}, {"gateway/gateway.yaml", "metrics.yaml"}} {
		collector := rig.NewCollectorOn(t, "127.0.0.1", t.TempDir(), testkit.FreeAddress(t), configs...)
		collector.Environment = slices.DeleteFunc(collector.Environment, func(s string) bool { return strings.HasPrefix(s, "LISTEN_HOST=") })
		collector.Environment = append(collector.Environment, "INSTANCE=engine")
		collector.Start(t).AwaitStatus(t, rig.OK)
		for _, address := range []string{collector.Health, collector.OwnMetrics, collector.Metrics, collector.OTLP} {
			// A server on every interface would hold this one too.
			listener, err := net.Listen("tcp", rig.Loopback()+":"+rig.Port(address))
			require.NoError(t, err, configs)
			listener.Close()
		}
		collector.Terminate(t)
	}
}

func TestTheCollectorIsStatic(t *testing.T) {
	testkit.Need(t, runtime.GOOS == "linux", "Linux, which the image is for")
	binary, err := elf.Open(rig.InCheckout(t, "bin/otelcol-servingtrace"))
	require.NoError(t, err)
	defer binary.Close()
	assert.Nil(t, binary.Section(".interp"), "the image has no dynamic loader")
}
