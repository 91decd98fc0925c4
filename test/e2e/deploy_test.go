//go:build e2e

package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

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

// image is what the Dockerfile says of the collector's command line.
type image struct {
	entrypoint, cmd []string
	// root holds the files that it copies from the checkout.
	root string
}

func readDockerfile(t *testing.T) image {
	t.Helper()
	data, err := os.ReadFile(rig.InCheckout(t, "deploy/Dockerfile"))
	require.NoError(t, err)
	img := image{root: t.TempDir()}
	for instruction, into := range map[string]*[]string{"ENTRYPOINT": &img.entrypoint, "CMD": &img.cmd} {
		require.NoError(t, json.Unmarshal(regexp.MustCompile(`(?m)^` + instruction + ` (.*)`).FindSubmatch(data)[1], into))
	}
	for _, match := range regexp.MustCompile(`(?m)^COPY (deploy/.*) (\S+)$`).FindAllStringSubmatch(string(data), -1) {
		for _, source := range strings.Fields(match[1]) {
			from, to := rig.InCheckout(t, source), filepath.Join(img.root, match[2])
			if strings.HasSuffix(source, "/") {
				require.NoError(t, os.CopyFS(to, os.DirFS(from)))
				continue
			}
			require.NoError(t, os.MkdirAll(to, 0o700))
			require.NoError(t, os.Symlink(from, filepath.Join(to, filepath.Base(from))))
		}
	}
	return img
}

// run does the main job with the image's entry point, outside any container.
func (img image) run(t *testing.T, args, environment []string) testkit.Spans {
	t.Helper()
	var sink testkit.Sink
	address := testkit.FreeAddress(t)
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, &sink)
	collector := rig.NewCollector(t, testkit.Prof(t, "serve-chunked"), address)
	collector.Command = []string{rig.InCheckout(t, "bin/"+filepath.Base(img.entrypoint[0]))}
	for _, arg := range slices.Concat(img.entrypoint[1:], args) {
		collector.Command = append(collector.Command, strings.Replace(arg, "--config=", "--config="+img.root, 1))
	}
	// The later value counts, so the addresses stay the test's own.
	collector.Environment = slices.Concat(environment, collector.Environment)
	collector.Start(t).AwaitStatus(t, rig.OK)
	require.Eventually(t, func() bool { return sink.Count() > 0 }, rig.Patience, rig.Tick)
	collector.Terminate(t)
	testkit.CheckRecording(t, "serve-chunked", sink.Spans())
	return sink.Spans()
}

func TestTheImagesCommandLine(t *testing.T) {
	img := readDockerfile(t)
	img.run(t, img.cmd, nil)
}

// The module in test/kubernetes checks the manifest's form. This runs what it says.
func TestTheManifestsSidecarNamesItsPod(t *testing.T) {
	data, err := os.ReadFile(rig.InCheckout(t, "deploy/kubernetes/vllm.yaml"))
	require.NoError(t, err)
	var configMap struct{ Data map[string]string }
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					InitContainers []container `yaml:"initContainers"`
				}
			}
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	require.NoError(t, decoder.Decode(&configMap))
	require.NoError(t, decoder.Decode(&deployment))
	sidecar, img := deployment.Spec.Template.Spec.InitContainers[0], readDockerfile(t)

	require.NoError(t, os.Mkdir(filepath.Join(img.root, "config"), 0o700))
	for name, content := range configMap.Data {
		require.NoError(t, os.WriteFile(filepath.Join(img.root, "config", name), []byte(content), 0o600))
	}
	var environment []string
	for _, variable := range sidecar.Env {
		environment = append(environment, variable.Name+"="+variable.Value+variable.ValueFrom.FieldRef.FieldPath)
	}
	for _, span := range img.run(t, sidecar.Args, environment) {
		require.Subset(t, span.Resource, map[string]any{
			"k8s.namespace.name": "metadata.namespace", "k8s.pod.name": "metadata.name", "k8s.pod.uid": "metadata.uid", "k8s.node.name": "spec.nodeName",
		})
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
}
