//go:build e2e && linux

package kubernetes

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/version"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestTheComponentOnlyAdds(t *testing.T) {
	text, err := os.ReadFile(rig.InCheckout(t, demanding+"/deployments.yaml"))
	require.NoError(t, err)
	before, after := manifest(text).pods(t), kustomize(t, demanding).pods(t)
	assert.Equal(t, before[1], after[1], "a Deployment that is labelled to be skipped")

	was, is := before[0].Spec, after[0].Spec
	assert.Equal(t, was.Rest, is.Rest)
	assert.Subset(t, is.Volumes, was.Volumes)
	assert.Subset(t, is.InitContainers, was.InitContainers)
	engine := &is.Containers[0]
	assert.Contains(t, engine.Env, was.Containers[0].Env[0])
	assert.Subset(t, engine.VolumeMounts, was.Containers[0].VolumeMounts)
	engine.Env, engine.VolumeMounts = was.Containers[0].Env, was.Containers[0].VolumeMounts
	assert.Equal(t, was.Containers, is.Containers)
}

func TestWhatIsAddedIsBoundedAndHasNoProbe(t *testing.T) {
	for _, folder := range everyExample(t) {
		for _, p := range kustomize(t, folder).pods(t) {
			require.True(t, slices.ContainsFunc(p.Spec.InitContainers, container.isSidecar), folder)
			for _, c := range p.Spec.InitContainers {
				var resources struct{ Limits, Requests map[string]string }
				convert(t, c.Rest["resources"], &resources)
				assert.Len(t, resources.Limits, 2, "%s: %s has a CPU and memory, and no accelerator", folder, c.Name)
				assert.Equal(t, resources.Limits, resources.Requests, "a Guaranteed pod stays so")
				for field := range c.Rest {
					assert.NotContains(t, field, "Probe", folder)
				}
				if c.Image != p.Spec.Containers[0].Image {
					assert.True(t, strings.HasSuffix(c.Image, "/servingtrace:"+version.Number), "%s: %s", folder, c.Image)
				}
			}
			for _, volume := range p.Spec.Volumes {
				if volume["name"] != "shm" {
					assert.Contains(t, volume["emptyDir"], "sizeLimit", folder)
					assert.Subset(t, volume["emptyDir"], map[string]any{"medium": "Memory"}, "on disk, the limit would evict the engine")
				}
			}
		}
	}
}

func TestOnlyTheSidecarsPortsAreClosed(t *testing.T) {
	for _, folder := range everyExample(t) {
		m, open := kustomize(t, folder), map[int]bool{}
		for _, policy := range m.objects(t, "NetworkPolicy") {
			var spec struct {
				PodSelector map[string]map[string]string `yaml:"podSelector"`
				Ingress     []struct {
					From  []any
					Ports []struct {
						Protocol string
						Port     int
						EndPort  int `yaml:"endPort"`
					}
				}
			}
			require.NoError(t, policy.Spec.Decode(&spec))
			for _, p := range m.pods(t) {
				assert.Subset(t, p.Metadata.Labels, spec.PodSelector["matchLabels"], folder)
			}
			for _, rule := range spec.Ingress {
				require.NotEmpty(t, rule.Ports, "no ports would be all")
				for _, ports := range rule.Ports {
					for port := ports.Port; rule.From == nil && ports.Protocol == "TCP" && port <= cmp.Or(ports.EndPort, ports.Port); port++ {
						open[port] = true
					}
				}
			}
		}
		var closed []int
		for port := 1; port <= 65535; port++ {
			if !open[port] {
				closed = append(closed, port)
			}
		}
		assert.Equal(t, []int{9463, 9464, 9465, 9466}, closed, folder)
	}
}
