# Names the Kubernetes pod in each span's resource. Lay it over sidecar.yaml. See docs/kubernetes.md.
processors:
  # Events that come from another pod keep that pod's names.
  resource:
    attributes:
      - {action: insert, key: k8s.namespace.name, value: "${env:POD_NAMESPACE}"}
      - {action: insert, key: k8s.pod.name, value: "${env:POD_NAME}"}
      - {action: insert, key: k8s.pod.uid, value: "${env:POD_UID}"}
      - {action: insert, key: k8s.node.name, value: "${env:NODE_NAME}"}

service:
  pipelines:
    traces:
      processors: [resource, serving_trace]
