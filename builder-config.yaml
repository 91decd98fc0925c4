# The ocb manifest of bin/otelcol-servingtrace: see `make build`.
# To add the components to a distribution of your own, see deploy/builder-snippet.yaml.
dist:
  name: otelcol-servingtrace
  description: OpenTelemetry Collector with servingtrace
  version: 0.2.0
  output_path: build/otelcol

receivers:
  - gomod: github.com/servingtrace/servingtrace v0.0.0
    import: github.com/servingtrace/servingtrace/receiver/servingtracereceiver
    path: .
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.166.0

processors:
  - gomod: github.com/servingtrace/servingtrace v0.0.0
    import: github.com/servingtrace/servingtrace/processor/servingtraceprocessor
    path: .
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/resourceprocessor v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/deltatocumulativeprocessor v0.166.0

exporters:
  - gomod: github.com/servingtrace/servingtrace v0.0.0
    import: github.com/servingtrace/servingtrace/exporter/servingtraceexporter
    path: .
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.166.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.166.0
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter v0.166.0

connectors:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/signaltometricsconnector v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector v0.166.0

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.166.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.72.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.72.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.72.0
