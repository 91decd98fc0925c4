apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployments.yaml]
components: [../../../../deploy/kubernetes/component]
configMapGenerator:
  - name: servingtrace
    literals: [OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4317]
patches:
  - patch: |
      $patch: delete
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: servingtrace-other-ports}
