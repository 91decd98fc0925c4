apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      # The PodMonitor goes by the second label.
      labels: {app: vllm, servingtrace/sidecar: "true"}
      annotations: {sidecar.opentelemetry.io/inject: servingtrace}
    spec:
      terminationGracePeriodSeconds: 90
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
