# LeaderWorkerSet gives each container LWS_LEADER_ADDRESS, which also names the group.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: leader.yaml
  - path: worker.yaml
