# A collector to leave running beside an engine. See docs/sidecar.md.
#
#   GOGC=50 PROF_DIR=/prof OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4317 bin/otelcol-servingtrace \
#     --feature-gates=extension.healthcheck.useComponentStatus --config deploy/sidecar.yaml --config deploy/metrics.yaml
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

# No memory_limiter: the memory is open requests, and only further events close
# them, so refusing events would never end. Set GOMEMLIMIT instead.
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
      receivers: [serving_trace]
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
