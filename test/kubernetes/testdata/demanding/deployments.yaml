# An engine with all that the component must leave alone, and that meets the restricted Pod Security Standard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
  selector:
    matchLabels: {app: engine}
  template:
    metadata:
      labels: {app: engine}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 2000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: download
          image: downloader
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: models, mountPath: /models}]
      containers:
        - name: server
          image: engine
          args: [--model, /models/tiny]
          workingDir: /models
          env:
            - {name: OWN, value: /own}
            - {name: PYTHONPATH, value: $(OWN)/python}
          ports: [{name: http, containerPort: 8000}]
          startupProbe: &probe {httpGet: {path: /health, port: http}}
          readinessProbe: *probe
          livenessProbe: *probe
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources:
            limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
          securityContext: *restricted
          volumeMounts: [{name: models, mountPath: /models}]
        - name: proxy
          image: proxy
          securityContext: *restricted
      volumes: [{name: models, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
  labels: {servingtrace/skip: "true"}
spec:
  selector:
    matchLabels: {app: router}
  template:
    metadata:
      labels: {app: router}
    spec:
      containers:
        - name: router
          image: router
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
