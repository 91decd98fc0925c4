# The same container as in ../../component/sidecar/sidecar.yaml, which gives the reasons.
# `command` needs version 0.153 of the Operator or later.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: servingtrace
spec:
  mode: sidecar
  image: registry.example/servingtrace:0.2.0
  command:
    - servingtrace
    - supervise
    - --max-mib=448
    - --
    - otelcol-servingtrace
    - --feature-gates=extension.healthcheck.useComponentStatus
    - --config=/etc/servingtrace/sidecar.yaml
    - --config=/etc/servingtrace/metrics.yaml
  # The Operator lays this over those files, and names the pod through OTEL_RESOURCE_ATTRIBUTES.
  # Do not name health_check here: the Operator would add probes, which can take the pod out of service.
  config:
    receivers:
      serving_trace:
        paths: [/servingtrace/recording]
    processors:
      serving_trace:
        max_open_requests: 22000
    exporters:
      serving_trace:
        endpoint: http://jaeger:4317
    service:
      pipelines: {}
      # Without this, the Operator would move them to port 8888.
      telemetry:
        metrics:
          readers:
            - pull:
                exporter:
                  prometheus:
                    host: ${env:LISTEN_HOST}
                    port: 9465
                    without_scope_info: true
                    without_type_suffix: true
                    without_units: true
  env:
    - {name: GOMEMLIMIT, value: 180MiB}
    - {name: LISTEN_HOST, value: 0.0.0.0}
    - {name: HEALTH_PORT, value: "9463"}
    - {name: METRICS_PORT, value: "9464"}
  resources:
    limits: {cpu: 500m, memory: 640Mi}
    requests: {cpu: 500m, memory: 640Mi}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    - {name: servingtrace-recording, mountPath: /servingtrace/recording, readOnly: true}
    - {name: servingtrace-state, mountPath: /var/lib/servingtrace}
  volumes:
    - {name: servingtrace-state, emptyDir: {medium: Memory, sizeLimit: 128Mi}}
