# A vLLM pod with servingtrace as a native sidecar (Kubernetes 1.29 or later).
# Set the two images, the model, the accelerator and the back end. See docs/sidecar.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: servingtrace
data:
  profiler.json: |
    {"enable": 1, "prof_dir": "/prof", "profiler_level": "INFO"}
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
      initContainers:
        - name: servingtrace
          # Built from deploy/Dockerfile.
          image: servingtrace:dev
          restartPolicy: Always
          args:
            - --config=/etc/servingtrace/sidecar.yaml
            - --config=/etc/servingtrace/metrics.yaml
            - --config=/config/pod.yaml
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://jaeger:4317"}
            # The kubelet and Prometheus come by the pod's address.
            - {name: LISTEN_HOST, value: 0.0.0.0}
            - {name: GOMEMLIMIT, value: 200MiB}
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
            # The engine's group, for the profiler's files have mode 0640. The pod's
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
          # vLLM with msServiceProfiler installed: see docs/inputs.md.
          image: vllm-with-profiler:dev
          # The profiler's file is copied, so that `enable` can be changed while the engine runs.
          command: [sh, -c, 'cp /config/profiler.json "$SERVICE_PROF_CONFIG_PATH" && chmod 600 "$SERVICE_PROF_CONFIG_PATH" && exec "$@"', sh]
          args: [vllm, serve, Qwen/Qwen2.5-0.5B-Instruct]
          env:
            - {name: SERVICE_PROF_CONFIG_PATH, value: /tmp/profiler.json}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          resources:
            limits: {huawei.com/Ascend910: 1}
          volumeMounts:
            - {name: prof, mountPath: /prof}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # It grows while the engine records: see docs/sidecar.md. A sizeLimit would evict the engine.
        - {name: prof, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: config, configMap: {name: servingtrace}}
