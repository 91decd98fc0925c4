# Derives the spans from the events that sidecar.yaml forwards. All of an engine's
# sidecars must reach the same gateway. ../metrics.yaml can be laid over this file.
extensions:
  file_storage:
    directory: ${env:STATE_DIR:-servingtrace-state}
    create_directory: true
    # Or a power loss could take one component's state back further than the other's.
    fsync: true
  # Needs --feature-gates=extension.healthcheck.useComponentStatus.
  # /status?verbose shows each component. An outage shows there and still answers
  # 200, since a restart would not mend it.
  health_check:
    http:
      endpoint: ${env:LISTEN_HOST:-127.0.0.1}:${env:HEALTH_PORT:-13133}
    component_health:
      include_permanent_errors: true
      include_recoverable_errors: false

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:${env:OTLP_PORT:-4317}
        # A batch of events is never split, and can exceed the default of 4 MiB.
        max_recv_msg_size_mib: 64

processors:
  serving_trace:
    storage: file_storage

exporters:
  # The endpoint, headers and certificates come from the OTEL_EXPORTER_OTLP_* variables.
  serving_trace:
    steps: ${env:STEPS:-all}

service:
  extensions: [file_storage, health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [serving_trace]
      exporters: [serving_trace]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:LISTEN_HOST:-127.0.0.1}
                port: ${env:OWN_METRICS_PORT:-8888}
                without_scope_info: true
                without_type_suffix: true
                without_units: true
