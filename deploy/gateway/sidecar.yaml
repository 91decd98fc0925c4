# Runs in each pod of an engine that spans pods, and forwards the events to the
# collector that runs gateway.yaml. See docs/sidecar.md.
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
  serving_trace:
    paths: ["${env:PROF_DIR:-/prof}"]
    storage: file_storage
    # The same in all of one engine's pods, and in no others.
    instance: ${env:INSTANCE}

exporters:
  # It keeps batches whole and in order, which the stock exporters' queues do not.
  # OTEL_EXPORTER_OTLP_ENDPOINT names the gateway.
  serving_trace:

service:
  extensions: [file_storage, health_check]
  pipelines:
    traces:
      receivers: [serving_trace]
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
