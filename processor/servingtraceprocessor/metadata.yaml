display_name: Serving Trace Processor
type: serving_trace
description: Derives request and step traces from the serving_trace receiver's events.
github_project: servingtrace/servingtrace

status:
  disable_codecov_badge: true
  class: processor
  stability:
    alpha: [traces]
  distributions: []

attributes:
  cause:
    description: What went wrong.
    type: string
    enum: [late_event, unmatched_event, unknown_event, unmatched_profile, unpaired_native_span, cut_step, unseen_work, evicted_request, missed_batch, invalid_batch]
  kind:
    description: What is counted. Request time is in seconds.
    type: string
    enum: [events, steps, requests, request_time]
  outcome:
    description: What became of it.
    type: string
    enum: [used, ignored, not_understood]

telemetry:
  metrics:
    serving_trace_anomalies:
      enabled: true
      description: Events, steps, requests and batches that did not become spans as usual. A few unmatched events are normal, as workers also run between steps.
      stability: alpha
      unit: "{item}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true
    serving_trace_derived:
      enabled: true
      description: Events, steps, requests and their time, by whether the recording had all that they need.
      stability: alpha
      unit: "{item}"
      attributes: [kind, outcome]
      sum:
        value_type: double
        monotonic: true
    serving_trace_open_requests:
      enabled: true
      description: Requests that are held until they end.
      stability: alpha
      unit: "{request}"
      gauge:
        value_type: int
    serving_trace_spans_out:
      enabled: true
      description: Derived spans that the next component took.
      stability: alpha
      unit: "{span}"
      sum:
        value_type: int
        monotonic: true
