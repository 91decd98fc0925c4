apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: servingtrace-engine
          env:
            # The first folder stands for the engine's own value: see pythonpath.yaml.
            - {name: PYTHONPATH, value: "/servingtrace/python/startup:/servingtrace/python/recorder", valueFrom: null}
            - {name: SERVINGTRACE_RECORD_DIR, value: /servingtrace/recording, valueFrom: null}
            # For the whole folder, so that it also bounds the files of the container's earlier starts.
            - {name: SERVINGTRACE_RECORD_MAX_MIB, value: "192", valueFrom: null}
          volumeMounts:
            - {name: servingtrace-python, mountPath: /servingtrace/python, readOnly: true}
            - {name: servingtrace-recording, mountPath: /servingtrace/recording}
      volumes:
        # In memory, a full volume only refuses writes. On disk, passing the sizeLimit would evict the pod.
        - {name: servingtrace-recording, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
