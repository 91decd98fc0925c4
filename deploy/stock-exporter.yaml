# Sends through the collector's own OTLP exporter in place of serving_trace, with the settings that
# lose nothing. Lay it over collector.yaml or sidecar.yaml. See docs/configuration.md.
exporters:
  otlp_grpc:
    endpoint: ${env:OTEL_EXPORTER_OTLP_ENDPOINT}
    # With this, the URL decides: https:// uses TLS, and http:// does not.
    tls:
      insecure: true
    # A queue in memory says yes before the back end has, and is lost at a restart.
    sending_queue:
      enabled: false
    # By default it gives up after five minutes.
    retry_on_failure:
      max_elapsed_time: 0

service:
  pipelines:
    traces:
      exporters: [otlp_grpc]
