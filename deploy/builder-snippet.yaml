# Merge these entries into your own ocb manifest. They need collector v0.166.0 or
# later. Replace `main` with a commit to pin the version.
receivers:
  - gomod: github.com/servingtrace/servingtrace main
    import: github.com/servingtrace/servingtrace/receiver/servingtracereceiver
processors:
  - gomod: github.com/servingtrace/servingtrace main
    import: github.com/servingtrace/servingtrace/processor/servingtraceprocessor
exporters:
  - gomod: github.com/servingtrace/servingtrace main
    import: github.com/servingtrace/servingtrace/exporter/servingtraceexporter
extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.166.0
