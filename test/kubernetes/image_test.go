//go:build e2e && linux

package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/version"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

const requests = 20

func startBackEnd(t *testing.T) (address string, sink *testkit.Sink) {
	address, sink = testkit.FreeAddress(t), &testkit.Sink{}
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, sink)
	return address, sink
}

func startFirstPod(t *testing.T, folder string) (*runningPod, *testkit.Sink) {
	backEnd, sink := startBackEnd(t)
	m := kustomize(t, folder)
	return newPod(t, m, m.pods(t)[0], backEnd).start(t), sink
}

// requireServed has the stand-in for vLLM serve in a pod, and awaits its requests under that pod's name.
func requireServed(t *testing.T, p *runningPod, sink *testkit.Sink) {
	t.Helper()
	p.asEngine(t, p.Spec.Containers[0], rig.Serve(requests)...)
	require.Eventually(t, func() bool { return len(sink.Spans().Named("request")) >= requests }, rig.Patience, rig.Tick)
	for _, request := range sink.Spans().Named("request") {
		require.Equal(t, p.address, request.Resource["k8s.pod.name"])
		require.Nil(t, request.Attrs["serving.request.partial"])
	}
}

// requireMonitored awaits a series for each name that the rules use.
func requireMonitored(t *testing.T, targets int, pods ...*runningPod) {
	t.Helper()
	prometheus := monitor(t, pods...)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		require.EqualValues(t, targets, prometheus.Sum(t, `up{job="servingtrace"}`))
		require.EqualValues(t, targets, prometheus.Sum(t, `count(up)`))
		require.Positive(t, prometheus.Sum(t, `otelcol_serving_trace_files`))
		require.Zero(t, prometheus.Sum(t, `servingtrace:losses:total`))
		require.EqualValues(t, 1, prometheus.Sum(t, `count(servingtrace:request_time:share{part="queue"})`))
	}, rig.Patience, 5*rig.Tick)
}

func TestTheImageInADeployment(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"nvidia", "operator"} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			p, sink := startFirstPod(t, examples+example)
			requireServed(t, p, sink)
			requireMonitored(t, 2, p)
			p.sidecar.Terminate(t)
		})
	}
}

func TestTheImageInALeaderWorkerSet(t *testing.T) {
	t.Parallel()
	for serving, role := range []string{"leader", "worker"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			backEnd, sink := startBackEnd(t)
			m := kustomize(t, examples+"leaderworkerset")
			group := []*runningPod{newPod(t, m, m.pods(t)[0], backEnd), newPod(t, m, m.pods(t)[1], backEnd)}
			for _, p := range group {
				p.given = []variable{{Name: "LWS_LEADER_ADDRESS", Value: group[0].address}}
				p.start(t)
			}
			requireServed(t, group[serving], sink)
			requireMonitored(t, 3, group...)
		})
	}
}

// requireProfiled puts a recording of msServiceProfiler where the pod's engine would, with the profiler's modes.
func requireProfiled(t *testing.T, p *runningPod, sink *testkit.Sink, folder string) {
	t.Helper()
	arriving := filepath.Join(p.root, "arriving")
	require.NoError(t, os.CopyFS(arriving, os.DirFS(testkit.Prof(t, "serve-chunked"))))
	rig.Output(t, "chmod", "-R", "u=rwX,g=rX,o=", arriving)
	require.NoError(t, os.MkdirAll(p.root+folder, 0o755))
	require.NoError(t, os.Rename(arriving, p.root+folder+"/run"))
	require.Eventually(t, func() bool { return sink.Count() > 0 }, rig.Patience, rig.Tick)
	p.sidecar.Terminate(t)
	testkit.CheckRecording(t, "serve-chunked", sink.Spans())
}

func TestTheImageBesideMsServiceProfiler(t *testing.T) {
	t.Parallel()
	p, sink := startFirstPod(t, examples+"ascend")
	engine := p.Spec.Containers[0]
	config := p.asEngine(t, engine, append(engine.Command, "sh", "-c", `cat "$SERVICE_PROF_CONFIG_PATH"`)...)
	assert.Contains(t, config, `"prof_dir": "`+p.root+`/servingtrace/recording"`)
	requireProfiled(t, p, sink, "/servingtrace/recording")
	assert.Subset(t, sink.Spans()[0].Resource, map[string]any{
		"k8s.namespace.name": "metadata.namespace", "k8s.pod.name": p.address, "k8s.pod.uid": "metadata.uid", "k8s.node.name": "spec.nodeName",
	})
}

func TestTheImageOnItsOwn(t *testing.T) {
	t.Parallel()
	backEnd, sink := startBackEnd(t)
	p := newPod(t, "", pod{}, backEnd)
	for _, binary := range []string{"servingtrace", "otelcol-servingtrace"} {
		assert.Contains(t, rig.OutputOf(t, p.inImage(t, container{Command: []string{binary, "--version"}})), " version "+version.Number)
	}
	p.sidecar = rig.Start(t, p.inImage(t, container{Command: p.image.Entrypoint, Args: p.image.Cmd, Env: []variable{
		{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: exampleBackEnd}, {Name: "LISTEN_HOST", Value: p.address},
	}}))
	requireProfiled(t, p, sink, "/prof")
}

func TestTheImageKeepsTheEnginesOwnPythonPath(t *testing.T) {
	t.Parallel()
	p, sink := startFirstPod(t, demanding)
	own := p.root + "/own/python"
	require.NoError(t, os.MkdirAll(own, 0o755))
	require.NoError(t, os.WriteFile(own+"/sitecustomize.py", []byte("whose = 'own'\n"), 0o644))
	printed := p.asEngine(t, p.Spec.Containers[0], "python3", "-c",
		"import os, sys, sitecustomize; print(sitecustomize.whose, sys.path[1], os.environ['PYTHONPATH'])")
	assert.Equal(t, fmt.Sprintf("own %s %[1]s:%s/servingtrace/python/recorder", own, p.root), printed)
	requireServed(t, p, sink)
}

func TestTheImagesSidecarOutlivesItsCollector(t *testing.T) {
	t.Parallel()
	p, sink := startFirstPod(t, examples+"nvidia")
	collector, err := strconv.Atoi(rig.Output(t, "pgrep", "--parent", strconv.Itoa(p.sidecar.Process.Pid)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(collector, syscall.SIGKILL))
	requireServed(t, p, sink)
	assert.Contains(t, p.sidecar.Log(), "signal: killed")
}

func TestTheImageLetsTheEngineStartWithoutTheRecorder(t *testing.T) {
	t.Parallel()
	m := kustomize(t, examples+"nvidia")
	p := newPod(t, m, m.pods(t)[0], "")
	require.NoError(t, os.Chmod(p.root+"/servingtrace/python", 0o555))
	install := p.Spec.InitContainers[slices.IndexFunc(p.Spec.InitContainers, func(c container) bool { return strings.HasSuffix(c.Name, "-recorder") })]
	output, err := p.inImage(t, install).CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(output), "permission denied")
}
