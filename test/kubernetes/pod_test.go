//go:build e2e && linux

package kubernetes

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var imageArchive = flag.String("image", "", "the OCI archive that scripts/image wrote")

// exampleBackEnd is the endpoint in the examples, which the tests replace with their own.
const exampleBackEnd = "http://jaeger:4317"

// runningPod stands in for the kubelet. The image's containers run in a chroot of its files, as its user.
// The engine's run on this host, with the paths of the volumes moved into that root.
type runningPod struct {
	pod
	root string
	// address is the pod's loopback address, and also its name.
	address string
	backEnd string
	// given holds the variables that a controller gives each container.
	given []variable
	// settings holds each ConfigMap's data by its name.
	settings map[string]map[string]string
	image    struct {
		User                 string
		Env, Entrypoint, Cmd []string
	}
	sidecar *rig.Process
}

// newPod unpacks the image, and makes the volumes that the pod's containers mount.
func newPod(t *testing.T, m manifest, template pod, backEnd string) *runningPod {
	t.Helper()
	testkit.Need(t, os.Geteuid() == 0 && *imageArchive != "", "root, for a chroot, and an image: see `make test-kubernetes`")
	p := &runningPod{pod: template, address: rig.Loopback(), backEnd: backEnd, settings: map[string]map[string]string{}}
	for _, configMap := range m.objects(t, "ConfigMap") {
		p.settings[configMap.Metadata.Name] = configMap.Data
	}
	dir := t.TempDir()
	buildah := func(args ...string) string {
		return rig.Output(t, "buildah", append([]string{"--root", dir + "/storage", "--runroot", dir + "/run", "--storage-driver", "vfs"}, args...)...)
	}
	name := buildah("from", "--quiet", "oci-archive:"+*imageArchive)
	var inspected struct{ OCIv1 struct{ Config any } }
	inspected.OCIv1.Config = &p.image
	require.NoError(t, json.Unmarshal([]byte(buildah("inspect", name)), &inspected))
	p.root = buildah("mount", name)

	// A container engine provides this.
	require.NoError(t, os.MkdirAll(p.root+"/dev", 0o755))
	rig.Output(t, "mknod", "--mode=666", p.root+"/dev/null", "c", "1", "3")
	for _, c := range p.Spec.InitContainers {
		for _, mount := range c.VolumeMounts {
			require.NoError(t, os.MkdirAll(p.root+mount.MountPath, 0o755))
			require.NoError(t, os.Chmod(p.root+mount.MountPath, 0o777))
		}
	}
	return p
}

// environment returns a container's variables, and what expands $(NAME) from them.
func (p *runningPod) environment(t *testing.T, c container) (environment []string, expand *strings.Replacer) {
	var sources []map[string]struct{ Name string }
	convert(t, c.Rest["envFrom"], &sources)
	var variables []variable
	for _, source := range sources {
		for name, value := range p.settings[source["configMapRef"].Name] {
			variables = append(variables, variable{Name: name, Value: value})
		}
	}
	// Only the test's own addresses are used.
	pairs := []string{exampleBackEnd, "http://" + p.backEnd, "0.0.0.0", p.address}
	for _, v := range slices.Concat(variables, p.given, c.Env) {
		value := strings.NewReplacer(pairs...).Replace(v.Value) + v.ValueFrom["fieldRef"]["fieldPath"]
		if value == "metadata.name" {
			value = p.address
		}
		environment, pairs = append(environment, v.Name+"="+value), append(pairs, "$("+v.Name+")", value)
	}
	return environment, strings.NewReplacer(pairs...)
}

// inImage prepares a container of servingtrace's image. Like a container, all of it ends with its first process.
func (p *runningPod) inImage(t *testing.T, c container) *exec.Cmd {
	environment, expand := p.environment(t, c)
	command := &exec.Cmd{Path: filepath.Join("/usr/bin", filepath.Base(c.Command[0])), Dir: "/", Env: slices.Concat(p.image.Env, environment)}
	require.Contains(t, command.Env, "PATH=/usr/bin")
	for _, arg := range slices.Concat(c.Command, c.Args) {
		command.Args = append(command.Args, expand.Replace(arg))
	}
	name, _, _ := strings.Cut(p.image.User, ":")
	user, err := strconv.ParseUint(name, 10, 32)
	require.NoError(t, err)
	require.NotZero(t, user)
	// Group 0 is that of the engine's files here, and what a pod without runAsGroup gets with its runAsUser.
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: p.root, Credential: &syscall.Credential{Uid: uint32(user)}, Cloneflags: syscall.CLONE_NEWPID}
	return command
}

// asEngine runs a command with the variables of a container of the engine's image, and returns its output.
func (p *runningPod) asEngine(t *testing.T, c container, args ...string) string {
	t.Helper()
	environment, _ := p.environment(t, c)
	move := strings.NewReplacer("/servingtrace/", p.root+"/servingtrace/", "/tmp/profiler", p.root+"/profiler", "/own/", p.root+"/own/")
	command := exec.Command(args[0])
	command.Dir, command.Env = rig.StandIn(t), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "PYTHONDONTWRITEBYTECODE=1"}
	for _, arg := range args[1:] {
		command.Args = append(command.Args, move.Replace(arg))
	}
	for _, v := range environment {
		command.Env = append(command.Env, move.Replace(v))
	}
	return rig.OutputOf(t, command)
}

// start runs the init containers, and leaves the sidecar running.
func (p *runningPod) start(t *testing.T) *runningPod {
	t.Helper()
	for _, c := range p.Spec.InitContainers {
		switch {
		case c.isSidecar():
			p.sidecar = rig.Start(t, p.inImage(t, c))
			(&rig.Collector{Process: p.sidecar, Health: p.address + ":9463"}).AwaitStatus(t, rig.OK)
		case strings.Contains(c.Image, "servingtrace"):
			rig.OutputOf(t, p.inImage(t, c))
		case c.Image == p.Spec.Containers[0].Image:
			p.asEngine(t, c, slices.Concat(c.Command, c.Args)...)
		}
	}
	return p
}
