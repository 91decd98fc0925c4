// Package kubernetes checks the manifests against the Kubernetes API's types. It
// is a module of its own, so that users of the components do not depend on them.
package kubernetes

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
)

func manifest(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../deploy/kubernetes/vllm.yaml")
	require.NoError(t, err)
	return string(data)
}

// decode refuses unknown, repeated and mistyped fields, as the API server does.
func decode(t *testing.T, text string) (objects []runtime.Object, err error) {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	require.NoError(t, appsv1.AddToScheme(scheme))
	require.NoError(t, networkingv1.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func load(t *testing.T) (*corev1.ConfigMap, *appsv1.Deployment) {
	t.Helper()
	objects, err := decode(t, manifest(t))
	require.NoError(t, err)
	require.Len(t, objects, 3)
	return objects[0].(*corev1.ConfigMap), objects[1].(*appsv1.Deployment)
}

func TestTheCheckIsStrict(t *testing.T) {
	for right, wrong := range map[string]string{
		"readOnly:": "readonly:", "replicas: 1": "replicas: 1\n  replicas: 2", "256Mi": "256MB", "apps/v1": "apps/v2", "runAsGroup: 0": "runAsGroup: root",
	} {
		_, err := decode(t, strings.Replace(manifest(t), right, wrong, 1))
		assert.Error(t, err, wrong)
	}
}

func TestNamesReferToWhatIsThere(t *testing.T) {
	configMap, deployment := load(t)
	pod := deployment.Spec.Template.Spec
	assert.Subset(t, deployment.Spec.Template.Labels, deployment.Spec.Selector.MatchLabels)
	var volumes []string
	for _, volume := range pod.Volumes {
		if volumes = append(volumes, volume.Name); volume.ConfigMap != nil {
			assert.Equal(t, configMap.Name, volume.ConfigMap.Name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range container.VolumeMounts {
			assert.Contains(t, volumes, mount.Name)
		}
		for _, port := range container.Ports {
			assert.Empty(t, validation.IsValidPortName(port.Name))
		}
	}
}

func mountAt(t *testing.T, container corev1.Container, path string) corev1.VolumeMount {
	t.Helper()
	at := slices.IndexFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == path })
	require.GreaterOrEqual(t, at, 0, "%s has nothing at %s", container.Name, path)
	return container.VolumeMounts[at]
}

func TestTheSidecarReadsWhatTheEngineWritesAndCannotHarmIt(t *testing.T) {
	_, deployment := load(t)
	pod := deployment.Spec.Template.Spec
	sidecar, engine := pod.InitContainers[0], pod.Containers[0]
	assert.Equal(t, mountAt(t, engine, variable(t, engine, "SERVINGTRACE_RECORD_DIR")).Name, mountAt(t, sidecar, "/prof").Name)
	assert.Regexp(t, `^[1-9]\d*$`, variable(t, engine, "SERVINGTRACE_RECORD_MAX_MIB"))
	assert.False(t, *pod.EnableServiceLinks)
	assert.True(t, mountAt(t, sidecar, "/prof").ReadOnly)
	assert.False(t, mountAt(t, sidecar, "/var/lib/servingtrace").ReadOnly)

	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *sidecar.RestartPolicy)
	assert.Nil(t, sidecar.StartupProbe)
	assert.Nil(t, sidecar.ReadinessProbe)
	assert.Equal(t, "/status", sidecar.LivenessProbe.HTTPGet.Path)
	assert.True(t, *sidecar.SecurityContext.RunAsNonRoot)
	assert.Greater(t, *pod.TerminationGracePeriodSeconds, int64(20), "two shutdown timeouts")
	assert.False(t, sidecar.Resources.Limits.Cpu().IsZero())

	heap := resource.MustParse(strings.TrimSuffix(variable(t, sidecar, "GOMEMLIMIT"), "B"))
	assert.Less(t, heap.Value(), sidecar.Resources.Limits.Memory().Value())
}

func variable(t *testing.T, container corev1.Container, name string) string {
	t.Helper()
	at := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	require.GreaterOrEqual(t, at, 0, "%s has no %s", container.Name, name)
	return container.Env[at].Value
}

func TestOnlyTheEnginesPortsAreOpenToAll(t *testing.T) {
	objects, err := decode(t, manifest(t))
	require.NoError(t, err)
	pod, policy := objects[1].(*appsv1.Deployment).Spec.Template, objects[2].(*networkingv1.NetworkPolicy).Spec
	assert.Equal(t, pod.Labels, policy.PodSelector.MatchLabels)
	var open, engines []int32
	for _, rule := range policy.Ingress {
		require.NotEmpty(t, rule.Ports)
		for _, port := range rule.Ports {
			if rule.From == nil {
				open = append(open, port.Port.IntVal)
			}
		}
	}
	for _, port := range pod.Spec.Containers[0].Ports {
		engines = append(engines, port.ContainerPort)
	}
	assert.Equal(t, engines, open)
}
