# vLLM on Ascend. msServiceProfiler records in place of the recorder, and adds each worker's stages.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [vllm.yaml]
components: [../../component/sidecar, ../../component/network-policy]
images:
  - {name: servingtrace, newName: registry.example/servingtrace, newTag: 0.2.0}
configMapGenerator:
  - name: servingtrace
    literals: [OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4317]
