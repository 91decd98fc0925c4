# Adds servingtrace to each Deployment that lacks the label servingtrace/skip. The first container
# is taken for the engine. Each part can also be used alone. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [sidecar, recorder, network-policy]
