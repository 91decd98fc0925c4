apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: servingtrace
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {servingtrace/sidecar: "true"}
  # The sidecar declares no ports, so each address is made from the pod's.
  podMetricsEndpoints:
    # The engine's metrics.
    - interval: 15s
      relabelings:
        - &sidecar {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: servingtrace|otc-container}
        - {action: drop, sourceLabels: [__meta_kubernetes_pod_label_servingtrace_forwards], regex: "true"}
        - &job {targetLabel: job, replacement: servingtrace}
        - &brackets {targetLabel: __meta_kubernetes_pod_ip, sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", replacement: "[$1]"}
        - {targetLabel: __address__, sourceLabels: [__meta_kubernetes_pod_ip], replacement: "$1:9464"}
    # The collector's own.
    - interval: 15s
      relabelings:
        - *sidecar
        - *job
        - *brackets
        - {targetLabel: __address__, sourceLabels: [__meta_kubernetes_pod_ip], replacement: "$1:9465"}
