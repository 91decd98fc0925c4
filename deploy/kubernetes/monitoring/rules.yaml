# `spec` is also a rule file for a Prometheus without the Operator, if its job is named servingtrace.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: servingtrace
spec:
  groups:
    - name: servingtrace-collector
      rules:
        - alert: ServingtraceDown
          expr: max by (namespace, pod) (1 - up{job="servingtrace"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The collector does not answer. The engine is not affected. Read the sidecar's log.
        - alert: ServingtraceBehind
          expr: max by (namespace, pod) (otelcol_serving_trace_lag) > 60
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Spans are not delivered, and the engine's metrics stand still. Is the back end down?
        - alert: ServingtraceFindsNothing
          expr: max by (namespace, pod) (otelcol_serving_trace_files) == 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: The engine has recorded nothing, or the sidecar cannot read it.
        # A counter appears only once it is above zero, so `increase` alone would miss the first loss.
        - record: servingtrace:losses:total
          expr: >-
            sum by (namespace, pod) ({__name__=~"otelcol_serving_trace_spans_rejected|otelcol_serving_trace_files_skipped|otelcol_serving_trace_anomalies",
            cause=~"|deleted|missing|evicted_request|missed_batch"})
            or max by (namespace, pod) (otelcol_serving_trace_lag) * 0
        - alert: ServingtraceLosesData
          expr: increase(servingtrace:losses:total[15m]) > 0
          labels: {severity: warning}
          annotations:
            summary: Files were deleted unread, requests were dropped, or the back end rejected spans.
    - name: servingtrace-engine
      rules:
        - record: servingtrace:request_time:share
          expr: >-
            sum by (namespace, pod, part) (rate(serving_request_time_seconds_total[10m]))
            / ignoring (part) group_left sum by (namespace, pod) (rate(serving_request_time_seconds_total[10m]))
        - alert: EngineQueues
          expr: servingtrace:request_time:share{part="queue"} > 0.5
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Requests spend most of their time in the queue. `servingtrace tune` says which setting would help.
        - alert: EngineLosesTime
          expr: servingtrace:request_time:share{part=~"interference|slow_steps|preempted"} > 0.25
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Requests lose over a quarter of their time as "{{ $labels.part }}". Their traces name the cause.
