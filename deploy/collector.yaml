# Follows a profiler folder and sends its traces to Jaeger or any OTLP back end:
#
#   PROF_DIR=/prof OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4317 \
#     bin/otelcol-servingtrace --config deploy/collector.yaml
extensions:
  file_storage:
    directory: ${env:STATE_DIR:-servingtrace-state}
    create_directory: true
    # Or a power loss could take one component's state back further than the other's.
    fsync: true

receivers:
  serving_trace:
    paths: ["${env:PROF_DIR:-/prof}"]
    storage: file_storage

processors:
  serving_trace:
    storage: file_storage

exporters:
  # The endpoint, headers and certificates come from the OTEL_EXPORTER_OTLP_* variables.
  serving_trace:

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [serving_trace]
      processors: [serving_trace]
      exporters: [serving_trace]
