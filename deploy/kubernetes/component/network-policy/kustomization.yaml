# Closes the sidecar's ports, which have no authentication, and no others.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [policy.yaml]
patches:
  - target: {kind: Deployment, labelSelector: "!servingtrace/skip"}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          metadata:
            labels: {servingtrace/network-policy: "true"}
