apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: servingtrace-recorder
          image: servingtrace
          # If it fails, the engine starts unrecorded.
          command: [servingtrace, supervise, --once, --, servingtrace, recorder, install, /servingtrace/python/recorder]
          resources:
            limits: {cpu: 500m, memory: 128Mi}
            requests: {cpu: 500m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: servingtrace-python, mountPath: /servingtrace/python}
      volumes:
        - {name: servingtrace-python, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
