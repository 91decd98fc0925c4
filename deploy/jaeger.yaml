# Jaeger 2 for compose.yaml. It keeps the newest traces in memory. Steps far outnumber requests, so
# each has a store of its own. The other store is each UI's archive, where it looks up a link's trace.
extensions:
  jaeger_storage:
    backends:
      requests: {memory: {max_traces: "${env:MAX_TRACES:-20000}"}}
      steps: {memory: {max_traces: "${env:MAX_TRACES:-20000}"}}
  jaeger_query:
    storage: {traces: requests, traces_archive: steps}
    http: {endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:16686"}
    grpc: {endpoint: "127.0.0.1:0"}
  jaeger_query/steps:
    storage: {traces: steps, traces_archive: requests}
    http: {endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:16687"}
    grpc: {endpoint: "127.0.0.1:0"}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:4317"}
      http: {endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:4318"}

# A filter drops what matches. Every span of a step's trace has this attribute, and no other span.
processors:
  filter/requests:
    traces:
      span: ['attributes["serving.step.notable"] != nil']
  filter/steps:
    traces:
      span: ['attributes["serving.step.notable"] == nil']

exporters:
  jaeger_storage_exporter/requests: {trace_storage: requests}
  jaeger_storage_exporter/steps: {trace_storage: steps}

service:
  extensions: [jaeger_storage, jaeger_query, jaeger_query/steps]
  pipelines:
    traces/requests:
      receivers: [otlp]
      processors: [filter/requests]
      exporters: [jaeger_storage_exporter/requests]
    traces/steps:
      receivers: [otlp]
      processors: [filter/steps]
      exporters: [jaeger_storage_exporter/steps]
  telemetry:
    metrics: {level: none}
