# Adds the collector, which follows the volume servingtrace-recording.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, labelSelector: "!servingtrace/skip"}
    path: sidecar.yaml
