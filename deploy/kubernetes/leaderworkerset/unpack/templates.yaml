apiVersion: apps/v1
kind: Deployment
metadata:
  name: servingtrace-leader
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  template: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: servingtrace-worker
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  template: {}
