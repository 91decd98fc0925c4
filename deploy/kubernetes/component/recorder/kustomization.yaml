# Puts the recorder on the Python path of a stock image, and switches it on.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: &engines {kind: Deployment, labelSelector: "!servingtrace/skip"}
    path: install.yaml
  # A merge finds a container by its name, so the engine has a known one until the last patch.
  # Its copy becomes the init container that sees the engine's own PYTHONPATH.
  - target: *engines
    patch: |
      - {op: copy, from: /spec/template/spec/containers/0/name, path: /spec/engineName}
      - {op: replace, path: /spec/template/spec/containers/0/name, value: servingtrace-engine}
      - {op: copy, from: /spec/template/spec/containers/0, path: /spec/template/spec/initContainers/0}
      - {op: replace, path: /spec/template/spec/initContainers/0/name, value: servingtrace-pythonpath}
  - target: *engines
    path: pythonpath.yaml
  - target: *engines
    path: engine.yaml
  - target: *engines
    patch: |
      - {op: move, from: /spec/engineName, path: /spec/template/spec/containers/0/name}
