# Where a LeaderWorkerSet names the sidecar's settings, so that their generated names are filled in.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: LeaderWorkerSet, path: spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/envFrom/configMapRef/name}
      - {kind: LeaderWorkerSet, path: spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/envFrom/configMapRef/name}
  - kind: Secret
    fieldSpecs:
      - {kind: LeaderWorkerSet, path: spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/envFrom/secretRef/name}
      - {kind: LeaderWorkerSet, path: spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/envFrom/secretRef/name}
