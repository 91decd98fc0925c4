# Stock vLLM, with the sidecar injected by the OpenTelemetry Operator. Pods that are made before
# the collector exists get none, so restart the Deployment after the first apply.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [vllm.yaml, collector.yaml]
components: [../../component/recorder, ../../component/network-policy]
images:
  - {name: servingtrace, newName: registry.example/servingtrace, newTag: 0.2.0}
