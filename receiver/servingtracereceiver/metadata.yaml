display_name: Serving Trace Receiver
type: serving_trace
description: Reads LLM servers' trace files and emits engine events for the serving_trace processor.
github_project: servingtrace/servingtrace

status:
  disable_codecov_badge: true
  class: receiver
  stability:
    alpha: [traces]
  distributions: []

attributes:
  cause:
    description: Why it was skipped.
    type: string
    enum: [malformed, oversize, missing, unreadable, damaged, foreign, unsupported, refused, overflow, repeated, no_steps, cut_short, deleted]
  kind:
    description: What is counted. Device time is in seconds.
    type: string
    enum: [files, rows, step_markers, spans, device_time]
  outcome:
    description: What became of it.
    type: string
    enum: [used, ignored, not_understood]

tests:
  config:
    paths: [testdata]

telemetry:
  metrics:
    serving_trace_files:
      enabled: true
      description: Files that can be read as recordings.
      stability: alpha
      unit: "{file}"
      gauge:
        value_type: int
    serving_trace_files_skipped:
      enabled: true
      description: Files and paths that were left out.
      stability: alpha
      unit: "{file}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true
    serving_trace_input:
      enabled: true
      description: What the files hold, by whether it was used, knowingly ignored or not understood.
      stability: alpha
      unit: "{item}"
      attributes: [kind, outcome]
      sum:
        value_type: double
        monotonic: true
    serving_trace_lag:
      enabled: true
      description: Age of the oldest row that the pipeline has not taken yet. It is about `lateness` while an engine runs.
      stability: alpha
      unit: s
      gauge:
        value_type: double
        async: true
    serving_trace_rows_read:
      enabled: true
      description: Rows read from the files.
      stability: alpha
      unit: "{row}"
      sum:
        value_type: int
        monotonic: true
    serving_trace_rows_skipped:
      enabled: true
      description: Rows that were left out.
      stability: alpha
      unit: "{row}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true
    serving_trace_socket_drops:
      enabled: true
      description: Frames and connections of MindIE's socket that were dropped.
      stability: alpha
      unit: "{frame}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true
