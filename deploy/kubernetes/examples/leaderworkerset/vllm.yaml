apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: vllm
spec:
  replicas: 1
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      metadata:
        labels: {app: vllm, role: leader}
      spec:
        terminationGracePeriodSeconds: 90
        enableServiceLinks: false
        containers:
          - name: vllm
            image: vllm/vllm-openai:v0.27.1
            command: &command
              - vllm
              - serve
              - Qwen/Qwen2.5-0.5B-Instruct
              - --data-parallel-size=$(LWS_GROUP_SIZE)
              - --data-parallel-size-local=1
              - --data-parallel-address=$(LWS_LEADER_ADDRESS)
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
    workerTemplate:
      metadata:
        labels: {app: vllm, role: worker}
      spec:
        enableServiceLinks: false
        containers:
          - name: vllm
            image: vllm/vllm-openai:v0.27.1
            command: *command
            args: [--headless, --data-parallel-start-rank=$(LWS_WORKER_INDEX)]
            resources:
              limits: {nvidia.com/gpu: 1}
            volumeMounts:
              - {name: shm, mountPath: /dev/shm}
        volumes:
          - {name: shm, emptyDir: {medium: Memory}}
