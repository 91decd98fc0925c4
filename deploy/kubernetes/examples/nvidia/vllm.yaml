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
      # The sidecar gets SIGTERM after the engine has exited, and what is left of this. It needs up to 20 s.
      terminationGracePeriodSeconds: 90
      # A Service named "vllm" would set VLLM_PORT to a URL, and break the start.
      enableServiceLinks: false
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.27.1
          command: [vllm, serve, Qwen/Qwen2.5-0.5B-Instruct]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
