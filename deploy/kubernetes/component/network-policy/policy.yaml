# The sidecar listens on 9463 to 9466.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servingtrace
spec:
  podSelector:
    matchLabels: {servingtrace/network-policy: "true"}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{protocol: TCP, port: 9464}, {protocol: TCP, port: 9465}]
    # From the workers' sidecars to their leader's.
    - from:
        - podSelector:
            matchLabels: {servingtrace/sidecar: "true"}
      ports: [{protocol: TCP, port: 9466}]
---
# A policy closes all that it does not list, and engines choose ports freely for ranks and KV transfers.
# So this one keeps every other port open. Policies add up: where one of yours guards the engine,
# delete this one, or it undoes yours. See docs/kubernetes.md.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servingtrace-other-ports
spec:
  podSelector:
    matchLabels: {servingtrace/network-policy: "true"}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 1, endPort: 9462}
        - {protocol: TCP, port: 9467, endPort: 65535}
        - {protocol: UDP}
        - {protocol: SCTP}
        # vLLM's and SGLang's own, for a network plugin that does not know endPort.
        - {protocol: TCP, port: 8000}
        - {protocol: TCP, port: 30000}
