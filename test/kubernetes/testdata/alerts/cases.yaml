# For `promtool test rules`. Each pod is named for its case. ALERTS lists all that fire, so the others are shown to be silent.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: the collector
    interval: 1m
    input_series:
      - {series: 'up{job="servingtrace", pod="well"}', values: 1x70}
      - {series: 'up{job="servingtrace", pod="down", instance="engine"}', values: 0x70}
      - {series: 'up{job="servingtrace", pod="down", instance="own"}', values: 0x70}
      - {series: 'up{job="servingtrace", pod="restarted"}', values: 1x67 0 0 0}
      - {series: 'up{job="other", pod="foreign"}', values: 0x70}
      - {series: 'otelcol_serving_trace_lag{pod="well"}', values: 2x70}
      - {series: 'otelcol_serving_trace_lag{pod="behind"}', values: 0+60x70}
      - {series: 'otelcol_serving_trace_files{pod="well"}', values: 2x70}
      - {series: 'otelcol_serving_trace_files{pod="empty"}', values: 0x70}
      - {series: 'otelcol_serving_trace_files{pod="starting"}', values: _x40 0x30}
    promql_expr_test:
      - expr: &firing count by (alertname, pod, part) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="ServingtraceDown", pod="down"}', value: 1}
          - {labels: '{alertname="ServingtraceBehind", pod="behind"}', value: 1}
          - {labels: '{alertname="ServingtraceFindsNothing", pod="empty"}', value: 1}

  - name: losses, also the first of a counter
    interval: 1m
    input_series:
      - {series: 'otelcol_serving_trace_lag{pod="deleted"}', values: 0x40}
      - {series: 'otelcol_serving_trace_files_skipped{pod="deleted", cause="deleted"}', values: _x10 1x30}
      - {series: 'otelcol_serving_trace_lag{pod="rejected"}', values: 0x40}
      - {series: 'otelcol_serving_trace_spans_rejected{pod="rejected"}', values: _x10 5x30}
      - {series: 'otelcol_serving_trace_anomalies{pod="evicted", cause="evicted_request"}', values: 1x10 2x30}
      - {series: 'otelcol_serving_trace_lag{pod="harmless"}', values: 0x40}
      - {series: 'otelcol_serving_trace_files_skipped{pod="harmless", cause="foreign"}', values: 0+1x40}
      - {series: 'otelcol_serving_trace_anomalies{pod="harmless", cause="cut_step"}', values: 0+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="ServingtraceLosesData", pod="deleted"}', value: 1}
          - {labels: '{alertname="ServingtraceLosesData", pod="rejected"}', value: 1}
          - {labels: '{alertname="ServingtraceLosesData", pod="evicted"}', value: 1}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: the engine
    interval: 1m
    input_series:
      - {series: 'serving_request_time_seconds_total{pod="well", part="queue"}', values: 0+40x30}
      - {series: 'serving_request_time_seconds_total{pod="well", part="interference"}', values: 0+20x30}
      - {series: 'serving_request_time_seconds_total{pod="well", part="decode"}', values: 0+40x30}
      - {series: 'serving_request_time_seconds_total{pod="queues", part="queue"}', values: 0+60x30}
      - {series: 'serving_request_time_seconds_total{pod="queues", part="decode"}', values: 0+40x30}
      - {series: 'serving_request_time_seconds_total{pod="stalls", part="interference"}', values: 0+30x30}
      - {series: 'serving_request_time_seconds_total{pod="stalls", part="decode"}', values: 0+70x30}
      - {series: 'serving_request_time_seconds_total{pod="idle", part="queue"}', values: 900x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EngineQueues", pod="queues", part="queue"}', value: 1}
          - {labels: '{alertname="EngineLosesTime", pod="stalls", part="interference"}', value: 1}
