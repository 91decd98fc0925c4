# Stock vLLM over two pods. Each group's leader derives its spans, so a fleet needs no central gateway.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [vllm.yaml]
components: [../../leaderworkerset]
images:
  - {name: servingtrace, newName: registry.example/servingtrace, newTag: 0.2.0}
configMapGenerator:
  - name: servingtrace
    literals: [OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4317]
