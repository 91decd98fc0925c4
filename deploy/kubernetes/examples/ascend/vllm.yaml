apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      terminationGracePeriodSeconds: 90
      enableServiceLinks: false
      containers:
        - name: vllm
          # vllm-ascend with msServiceProfiler installed: see docs/inputs.md.
          image: registry.example/vllm-ascend-with-profiler
          # The profiler changes its config file, and so may you while the engine runs.
          command: [sh, -c, 'echo "$PROFILER" > "$SERVICE_PROF_CONFIG_PATH" && chmod 600 "$SERVICE_PROF_CONFIG_PATH"; exec "$@"', sh]
          args: [vllm, serve, Qwen/Qwen2.5-0.5B-Instruct]
          env:
            - {name: SERVICE_PROF_CONFIG_PATH, value: /tmp/profiler.json}
            # It never trims its files. At 7.5 MB/s, which is a busy server, 15 minutes fit into the volume.
            - name: PROFILER
              value: '{"enable": 1, "prof_dir": "/servingtrace/recording", "profiler_level": "INFO", "timelimit": 900}'
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          # If you limit its memory, add the volume's size.
          resources:
            limits: {huawei.com/Ascend910: 1}
          volumeMounts:
            - {name: servingtrace-recording, mountPath: /servingtrace/recording}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # In memory, a full volume only ends the recording. On disk, passing the sizeLimit would evict the pod.
        - {name: servingtrace-recording, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
        - {name: shm, emptyDir: {medium: Memory}}
