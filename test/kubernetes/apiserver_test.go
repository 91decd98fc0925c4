//go:build e2e && linux

package kubernetes

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// definitions names the files that define the other kinds, by the Go module that holds them. None is compiled.
var definitions = map[string][]string{
	"sigs.k8s.io/lws@v0.10.0":                                   {"config/crd/bases/leaderworkerset.x-k8s.io_leaderworkersets.yaml"},
	"github.com/open-telemetry/opentelemetry-operator@v0.165.0": {"config/crd/bases/opentelemetry.io_opentelemetrycollectors.yaml"},
	"github.com/prometheus-operator/prometheus-operator@v0.93.0": {
		"example/prometheus-operator-crd/monitoring.coreos.com_podmonitors.yaml",
		"example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml",
	},
}

// cluster is kubectl's command line for an API server without nodes or controllers.
type cluster []string

func startCluster(t *testing.T) cluster {
	dir, token := t.TempDir(), rand.Text()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyFile, tokenFile := filepath.Join(dir, "key"), filepath.Join(dir, "tokens")
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	require.NoError(t, os.WriteFile(tokenFile, []byte(token+",test,test,system:masters\n"), 0o600))
	etcd := rig.Tool(t, "etcd=3.4.16")
	apiServer := rig.Tool(t, "kube-apiserver"+kubernetesVersion, "kubernetes-server"+kubernetesVersion)

	free := rig.FreeAddresses(t, "127.0.0.1", 3)
	store, peer, api := "http://"+free[0], "http://"+free[1], free[2]
	rig.Start(t, exec.Command(etcd, "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	server := rig.Start(t, exec.Command(apiServer, "--etcd-servers", store, "--cert-dir", dir, "--token-auth-file", tokenFile,
		"--bind-address", "127.0.0.1", "--secure-port", rig.Port(api), "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--anonymous-auth=false", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile, "--service-account-issuer", "https://"+api,
		"--disable-admission-plugins", "ServiceAccount")) // No controller makes the default account.

	c := cluster{
		kubectl(t), "--kubeconfig", os.DevNull, "--cache-dir", filepath.Join(dir, "cache"),
		"--server", "https://" + api, "--certificate-authority", filepath.Join(dir, "apiserver.crt"), "--token", token,
	}
	require.Eventually(t, func() bool { return !server.Running() || c.try("", "get", "--raw", "/readyz") == nil }, rig.Patience, 5*rig.Tick)
	require.True(t, server.Running())

	for module, files := range definitions {
		var downloaded struct{ Dir string }
		require.NoError(t, json.Unmarshal([]byte(rig.Output(t, "go", "-C", dir, "mod", "download", "-json", module)), &downloaded))
		for _, file := range files {
			require.NoError(t, c.try("", "create", "--filename", filepath.Join(downloaded.Dir, file)))
		}
	}
	require.NoError(t, c.try("", "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all"))
	return c
}

func (c cluster) try(input manifest, args ...string) error {
	command := exec.Command(c[0], append(c[1:len(c):len(c)], args...)...)
	command.Stdin = strings.NewReader(string(input))
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// apply refuses unknown and repeated fields, and what the server warns of.
func (c cluster) apply(namespace string, m manifest) error {
	return c.try(m, "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--namespace", namespace, "--filename", "-")
}

func TestARealAPIServerTakesEveryManifest(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for _, folder := range append(everyExample(t), monitoring, demanding) {
		namespace, m := path.Base(folder), kustomize(t, folder)
		require.NoError(t, c.try("", "create", "namespace", namespace))
		if folder == demanding {
			require.NoError(t, c.try("", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"))
		}
		assert.NoError(t, c.apply(namespace, m), folder)
		// A custom resource's schema checks far less than the server does of the pods that come of it.
		for i, p := range m.pods(t) {
			assert.NoError(t, c.apply(namespace, manifest(toYAML(t, map[string]any{
				"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": fmt.Sprint("pod-", i), "labels": p.Metadata.Labels}, "spec": p.Spec,
			}))), folder)
		}
	}

	for _, fault := range []struct{ folder, right, wrong string }{
		{examples + "nvidia", "mountPath: /var/lib/servingtrace", "mountPathway: /var/lib/servingtrace"},
		{examples + "leaderworkerset", "leaderTemplate:", "leaderPattern:"},
		{examples + "operator", "mode: sidecar", "mode: sidesaddle"},
		{monitoring, "action: keep", "action: retain"},
		{monitoring, "for: 1h", "for: anHour"},
	} {
		err := c.apply(path.Base(fault.folder), manifest(strings.Replace(string(kustomize(t, fault.folder)), fault.right, fault.wrong, 1)))
		require.Error(t, err, fault.wrong)
		assert.Regexp(t, "mountPath|leaderPattern|sidesaddle|retain|anHour", err.Error())
	}
}
