//go:build e2e

package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// Compose checks a file against its schema without a container engine.
func TestComposeAcceptsTheFile(t *testing.T) {
	binary, err := exec.Command(rig.InCheckout(t, "scripts/tool"), "docker-compose").Output()
	require.NoError(t, err)
	var problems strings.Builder
	command := exec.Command(strings.TrimSpace(string(binary)), "--file", rig.InCheckout(t, "deploy/compose.yaml"), "config", "--format", "json")
	command.Env, command.Stderr = []string{"PROF_DIR=" + t.TempDir(), "HOME=" + t.TempDir()}, &problems
	output, err := command.Output()
	require.NoError(t, err, problems.String())
	assert.Empty(t, problems.String())

	var project struct {
		Services map[string]struct {
			Build struct{ Context, Dockerfile string }
			Ports []struct {
				HostIP string `json:"host_ip"`
			}
			Volumes []struct {
				Source, Target string
				ReadOnly       bool `json:"read_only"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(output, &project))
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	require.Len(t, project.Services["jaeger"].Volumes, 1)
	assert.FileExists(t, project.Services["jaeger"].Volumes[0].Source)
	sidecar := project.Services["servingtrace"]
	assert.FileExists(t, filepath.Join(sidecar.Build.Context, sidecar.Build.Dockerfile))
	require.NotEmpty(t, sidecar.Volumes)
	for _, volume := range sidecar.Volumes {
		assert.Equal(t, volume.Target == "/prof", volume.ReadOnly, volume.Target)
	}
}
