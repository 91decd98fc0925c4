# A vLLM pod with servingtrace as a native sidecar (Kubernetes 1.29 or later).
# Set the two images, the model, the accelerator and the back end. See docs/sidecar.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: servingtrace
data:
  # Laid over the image's configs.
  pod.yaml: |
    processors:
      resource:
        attributes:
          - {action: upsert, key: k8s.namespace.name, value: "${env:POD_NAMESPACE}"}
          - {action: upsert, key: k8s.pod.name, value: "${env:POD_NAME}"}
          - {action: upsert, key: k8s.pod.uid, value: "${env:POD_UID}"}
          - {action: upsert, key: k8s.node.name, value: "${env:NODE_NAME}"}
    service:
      pipelines:
        traces:
          processors: [resource, serving_trace]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  replicas: 1
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      # The sidecar gets SIGTERM after the engine has exited, and what is left of this. It needs up to 20 s.
      terminationGracePeriodSeconds: 90
      # A Service named "metrics" or "vllm" would set METRICS_PORT or VLLM_PORT to a URL, and break the start.
      enableServiceLinks: false
      initContainers:
        - name: servingtrace
          # Built from deploy/Dockerfile.
          image: servingtrace:dev
          restartPolicy: Always
          args:
            - --config=/etc/servingtrace/sidecar.yaml
            - --config=/etc/servingtrace/metrics.yaml
            - --config=/config/pod.yaml
            # What fits the memory limit below. Raise the two together.
            - --set=processors::serving_trace::max_open_requests=22000
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://jaeger:4317"}
            # The kubelet and Prometheus come by the pod's address.
            - {name: LISTEN_HOST, value: 0.0.0.0}
            - {name: GOMEMLIMIT, value: 180MiB}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: trace-health, containerPort: 13133}
            - {name: trace-own, containerPort: 8888}
            - {name: trace-metrics, containerPort: 9464}
          # No other probe: a startup probe would hold the engine back, and a
          # readiness probe could take the pod out of service.
          livenessProbe:
            httpGet: {path: /status, port: 13133}
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 500m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            # The engine's group, for the recorder's files have mode 0640. The pod's
            # fsGroup would do too, but changes the ownership of a volume of models.
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: prof, mountPath: /prof, readOnly: true}
            - {name: state, mountPath: /var/lib/servingtrace}
            - {name: config, mountPath: /config, readOnly: true}
      containers:
        - name: vllm
          # vLLM with the recorder installed: see docs/recorder.md.
          image: vllm-with-recorder:dev
          command: [vllm, serve, Qwen/Qwen2.5-0.5B-Instruct]
          env:
            - {name: SERVINGTRACE_RECORD_DIR, value: /prof}
            # For the whole folder, so that it also bounds the files of earlier starts of this container.
            - {name: SERVINGTRACE_RECORD_MAX_MIB, value: "1024"}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: prof, mountPath: /prof}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # The recorder's budget bounds it. A sizeLimit would evict the engine instead.
        - {name: prof, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: config, configMap: {name: servingtrace}}
---
# The sidecar's ports have no authentication, so only Prometheus's namespace may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vllm
spec:
  podSelector:
    matchLabels: {app: vllm}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8888}, {port: 9464}]
