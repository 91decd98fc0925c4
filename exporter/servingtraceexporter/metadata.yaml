display_name: Serving Trace Exporter
type: serving_trace
description: Sends spans to Jaeger or any OTLP back end, with defaults that lose nothing.
github_project: servingtrace/servingtrace

status:
  disable_codecov_badge: true
  class: exporter
  stability:
    alpha: [traces]
  distributions: []

sending_queue:
  support: has_overrides
  rationale: The files are the queue. Success must mean that the back end acknowledged, or the receiver's cursors would move past data that can still be lost.
  overrides:
    enabled: false
    block_on_overflow: true
    num_consumers: 1
    batch:
      enabled: false

tests:
  config:
    endpoint: http://127.0.0.1:1
    retry_on_failure:
      enabled: false
  expect_consumer_error: true

telemetry:
  metrics:
    serving_trace_spans_rejected:
      enabled: true
      description: Spans that the back end refused as such, and that were dropped.
      stability: alpha
      unit: "{span}"
      sum:
        value_type: int
        monotonic: true
