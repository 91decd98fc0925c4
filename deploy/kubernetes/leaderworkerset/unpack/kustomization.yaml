apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [templates.yaml]
replacements:
  - source: {kind: LeaderWorkerSet, fieldPath: spec.leaderWorkerTemplate.leaderTemplate}
    targets:
      - {select: {kind: Deployment, name: servingtrace-leader}, fieldPaths: [spec.template]}
  - source: {kind: LeaderWorkerSet, fieldPath: spec.leaderWorkerTemplate.workerTemplate}
    targets:
      - {select: {kind: Deployment, name: servingtrace-worker}, fieldPaths: [spec.template]}
