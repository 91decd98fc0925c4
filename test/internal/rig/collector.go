package rig

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// StatusGate makes the health check show the components' status.
const StatusGate = "--feature-gates=extension.healthcheck.useComponentStatus"

// Loopback returns a loopback host for one server. Linux has many, so no other
// program takes the ports of a server that a test has stopped for a while.
func Loopback() string {
	if runtime.GOOS != "linux" {
		return "127.0.0.1"
	}
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// FreeAddresses returns addresses on a host that nothing listens on.
func FreeAddresses(t testing.TB, host string, count int) (addresses []string) {
	t.Helper()
	// A child that another test forks now would keep the listeners open for a moment.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range count {
		listener, err := net.Listen("tcp", host+":0")
		require.NoError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// Collector is bin/otelcol-servingtrace with shipped configs. It keeps its
// state and its addresses from one start to the next.
type Collector struct {
	*Process
	Command, Environment []string
	StateDir             string
	// The addresses that its configs listen on.
	Health, OwnMetrics, Metrics, OTLP string
}

// NewCollector prepares a collector that sends to an OTLP/gRPC address. Configs are named from deploy/.
func NewCollector(t testing.TB, profDir, destination string, configs ...string) *Collector {
	t.Helper()
	return NewCollectorOn(t, Loopback(), profDir, destination, configs...)
}

// NewCollectorOn is NewCollector for a given host.
func NewCollectorOn(t testing.TB, host, profDir, destination string, configs ...string) *Collector {
	t.Helper()
	c := &Collector{Command: []string{InCheckout(t, "bin/otelcol-servingtrace"), StatusGate}, StateDir: t.TempDir()}
	for _, config := range configs {
		c.Command = append(c.Command, "--config", InCheckout(t, "deploy/"+config))
	}
	c.Environment = []string{
		"PROF_DIR=" + profDir, "STATE_DIR=" + c.StateDir, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + destination, "LISTEN_HOST=" + host,
	}
	free := FreeAddresses(t, host, 4)
	c.Health, c.OwnMetrics, c.Metrics, c.OTLP = free[0], free[1], free[2], free[3]
	for i, name := range []string{"HEALTH_PORT", "OWN_METRICS_PORT", "METRICS_PORT", "OTLP_PORT"} {
		c.Environment = append(c.Environment, name+"="+Port(free[i]))
	}
	return c
}

// Port returns an address's port.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Start starts the collector, or starts it again.
func (c *Collector) Start(t testing.TB) *Collector {
	t.Helper()
	command := exec.Command(c.Command[0], c.Command[1:]...)
	command.Env = slices.Clone(c.Environment)
	c.Process = Start(t, command)
	return c
}

// Status is the health check's answer, for the collector or for a part of it.
type Status struct {
	Status, Error string
	Components    map[string]Status
}

// Values of Status.Status.
const (
	OK          = "StatusOK"
	Recoverable = "StatusRecoverableError"
)

// AwaitStatus waits until the health check shows a status, with the code 200.
func (c *Collector) AwaitStatus(t testing.TB, want string) (status Status) {
	t.Helper()
	require.Eventually(t, func() bool {
		status = Status{}
		return !c.Running() || (getJSON("http://"+c.Health+"/status?verbose", &status) == nil && status.Status == want)
	}, Patience, Tick, "the health check does not show %s", want)
	require.True(t, c.Running(), "the collector has exited")
	return status
}

func getJSON(url string, answer any) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
