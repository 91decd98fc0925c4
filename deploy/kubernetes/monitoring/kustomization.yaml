# For the Prometheus Operator. Apply it once for the cluster. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: monitoring
resources: [podmonitor.yaml, rules.yaml]
