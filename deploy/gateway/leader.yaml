# Lay it over gateway.yaml for a gateway that is also the sidecar of its engine's first pod.
receivers:
  serving_trace:
    paths: ["${env:PROF_DIR:-/prof}"]
    storage: file_storage
    instance: ${env:INSTANCE}

service:
  pipelines:
    traces:
      receivers: [serving_trace, otlp]
