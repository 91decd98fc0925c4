//go:build e2e && linux

// Package kubernetes tests deploy/kubernetes with a real API server, promtool and the image's files.
package kubernetes

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

const (
	examples   = "deploy/kubernetes/examples/"
	monitoring = "deploy/kubernetes/monitoring"
	demanding  = "test/kubernetes/testdata/demanding"
	// kubernetesVersion is that of conda-forge's packages.
	kubernetesVersion = "=1.34.3"
)

// object holds the fields that the tests read, of every kind.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     yaml.Node
}

// pod is a pod's template. Rest holds the fields that are not named.
type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		InitContainers []container `yaml:"initContainers,omitempty"`
		Containers     []container
		Volumes        []map[string]any `yaml:",omitempty"`
		Rest           map[string]any   `yaml:",inline"`
	}
}

type container struct {
	Name, Image   string
	Command, Args []string       `yaml:",omitempty"`
	Env           []variable     `yaml:",omitempty"`
	VolumeMounts  []mount        `yaml:"volumeMounts,omitempty"`
	Rest          map[string]any `yaml:",inline"`
}

type variable struct {
	Name      string
	Value     string                       `yaml:",omitempty"`
	ValueFrom map[string]map[string]string `yaml:"valueFrom,omitempty"`
}

type mount struct {
	Name      string
	MountPath string `yaml:"mountPath"`
	ReadOnly  bool   `yaml:"readOnly"`
}

// manifest is a stream of YAML documents.
type manifest string

func kubectl(t *testing.T) string {
	return rig.Tool(t, "kubectl"+kubernetesVersion, "kubernetes-client"+kubernetesVersion)
}

func kustomize(t *testing.T, folder string) manifest {
	t.Helper()
	return manifest(rig.Output(t, kubectl(t), "kustomize", rig.InCheckout(t, folder)))
}

func everyExample(t *testing.T) (folders []string) {
	entries, err := os.ReadDir(rig.InCheckout(t, examples))
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	for _, entry := range entries {
		folders = append(folders, examples+entry.Name())
	}
	return folders
}

func (m manifest) objects(t *testing.T, kinds ...string) (found []object) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(string(m))); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return found
		}
		require.NoError(t, err)
		if slices.Contains(kinds, o.Kind) {
			found = append(found, o)
		}
	}
}

// spec decodes the spec of the one object of a kind.
func (m manifest) spec(t *testing.T, kind string, into any) {
	t.Helper()
	found := m.objects(t, kind)
	require.Len(t, found, 1, kind)
	require.NoError(t, found[0].Spec.Decode(into))
}

// pods returns each Deployment's pod, and a LeaderWorkerSet's leader and then its worker.
func (m manifest) pods(t *testing.T) (pods []pod) {
	t.Helper()
	for _, o := range m.objects(t, "Deployment", "LeaderWorkerSet") {
		var spec struct {
			Template *pod
			Group    struct {
				Leader pod `yaml:"leaderTemplate"`
				Worker pod `yaml:"workerTemplate"`
			} `yaml:"leaderWorkerTemplate"`
		}
		require.NoError(t, o.Spec.Decode(&spec))
		if spec.Template != nil {
			pods = append(pods, *spec.Template)
		} else {
			pods = append(pods, spec.Group.Leader, spec.Group.Worker)
		}
	}
	if len(m.objects(t, "OpenTelemetryCollector")) > 0 {
		m.inject(t, &pods[0])
	}
	return pods
}

// inject adds the container that the OpenTelemetry Operator's webhook makes, after its pkg/sidecar/pod.go.
func (m manifest) inject(t *testing.T, into *pod) {
	var sidecar container
	var spec struct {
		Config  map[string]any
		Volumes []map[string]any
	}
	m.spec(t, "OpenTelemetryCollector", &sidecar)
	m.spec(t, "OpenTelemetryCollector", &spec)
	sidecar.Name, sidecar.Args = "otc-container", []string{"--config=env:OTEL_CONFIG"}
	sidecar.Env = append(sidecar.Env,
		variable{Name: "OTEL_CONFIG", Value: toYAML(t, spec.Config)},
		variable{Name: "POD_NAME", ValueFrom: map[string]map[string]string{"fieldRef": {"fieldPath": "metadata.name"}}},
		variable{Name: "OTEL_RESOURCE_ATTRIBUTES", Value: "k8s.pod.name=$(POD_NAME)"})
	sidecar.Rest = map[string]any{
		"restartPolicy": "Always", "resources": sidecar.Rest["resources"], "securityContext": sidecar.Rest["securityContext"],
	}
	into.Spec.InitContainers = append(into.Spec.InitContainers, sidecar)
	into.Spec.Volumes = append(into.Spec.Volumes, spec.Volumes...)
}

func (c container) isSidecar() bool { return c.Rest["restartPolicy"] == "Always" }

func toYAML(t *testing.T, value any) string {
	t.Helper()
	text, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// convert fills a typed value from an untyped one.
func convert(t *testing.T, from, into any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(toYAML(t, from)), into))
}
