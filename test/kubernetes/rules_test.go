//go:build e2e && linux

package kubernetes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func writeRules(t *testing.T) (path string) {
	var spec map[string]any
	kustomize(t, monitoring).spec(t, "PrometheusRule", &spec)
	path = filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, []byte(toYAML(t, spec)), 0o600))
	return path
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	testkit.Need(t, err == nil, "promtool")
	dir := filepath.Dir(writeRules(t))
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/alerts")))
	rig.Output(t, promtool, "test", "rules", filepath.Join(dir, "cases.yaml"))
}

// monitor starts a Prometheus with the rules, and with the PodMonitor's relabelling of what discovery says of the pods.
func monitor(t *testing.T, pods ...*runningPod) *rig.Prometheus {
	var spec struct {
		Selector  map[string]map[string]string
		Endpoints []struct{ Relabelings []any } `yaml:"podMetricsEndpoints"`
	}
	kustomize(t, monitoring).spec(t, "PodMonitor", &spec)
	var targets, jobs []any
	for _, p := range pods {
		require.Subset(t, p.Metadata.Labels, spec.Selector["matchLabels"])
		for _, c := range append(p.Spec.InitContainers, p.Spec.Containers...) {
			labels := map[string]string{"pod": p.address, "__meta_kubernetes_pod_ip": p.address, "__meta_kubernetes_pod_container_name": c.Name}
			for name, value := range p.Metadata.Labels {
				labels["__meta_kubernetes_pod_label_"+strings.NewReplacer("/", "_", "-", "_").Replace(name)] = value
			}
			targets = append(targets, map[string]any{"targets": []string{p.address}, "labels": labels})
		}
	}
	for i, endpoint := range spec.Endpoints {
		jobs = append(jobs, map[string]any{"job_name": i, "static_configs": targets, "relabel_configs": endpoint.Relabelings})
	}
	config := toYAML(t, map[string]any{
		"global": map[string]any{"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": []string{writeRules(t)}, "scrape_configs": jobs,
	})
	return rig.StartPrometheusWith(t, strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(config))
}
