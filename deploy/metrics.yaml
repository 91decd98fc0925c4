# Adds Prometheus metrics to sidecar.yaml or gateway/gateway.yaml, as a further
# --config. See docs/metrics.md.
connectors:
  # A disaggregated request has a span on each side. Each figure is taken from the
  # side that knows it, so the pair counts once. A span with no role passes both tests.
  signal_to_metrics:
    spans:
      - &duration
        name: gen_ai.server.request.duration
        description: From a request's arrival to its response
        # Only what becomes a label. Streams that differ in anything else, such as the process
        # of an API server, would be added up apart, and then overwrite each other.
        include_resource_attributes: &labels
          - {key: service.name}
          - {key: service.namespace}
          - {key: service.instance.id}
          - {key: host.name}
          - {key: serving.engine}
          - {key: gen_ai.provider.name}
          - {key: k8s.namespace.name}
        unit: s
        attributes: &outcome
          - {key: serving.request.outcome, optional: true}
        conditions:
          - >-
            span.name == "request" and span.attributes["serving.request.role"] != "prefill"
            and span.attributes["gen_ai.latency.e2e"] != nil
        histogram:
          value: span.attributes["gen_ai.latency.e2e"]
          # Here and in the next two: the convention's advised bounds, and more.
          buckets: [0.001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.48, 0.64, 0.96, 1.28, 1.92, 2.56, 3.84, 5.12,
            7.68, 10.24, 15.36, 20.48, 30.72, 40.96, 61.44, 81.92, 163.84, 327.68, 655.36]
      # vLLM's proxies discard the prefill half's token, so there the decode half makes the client's first.
      - &first_token
        name: gen_ai.server.time_to_first_token
        description: From an answered request's arrival to its first token
        include_resource_attributes: *labels
        unit: s
        conditions:
          - >-
            span.name == "request"
            and (resource.attributes["serving.engine"] == "vllm" and span.attributes["serving.request.role"] != "prefill"
            or resource.attributes["serving.engine"] != "vllm" and span.attributes["serving.request.role"] != "decode")
            and (span.attributes["serving.request.outcome"] == "completed"
            or span.attributes["serving.request.outcome"] == "stopped")
            and span.attributes["gen_ai.latency.time_to_first_token"] != nil
        histogram:
          value: span.attributes["gen_ai.latency.time_to_first_token"]
          buckets: &latency [0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.15, 0.25, 0.35,
            0.5, 0.75, 1, 1.5, 2.5, 3.5, 5, 7.5, 10, 15, 30, 60, 120, 300, 600]
      - &per_token
        name: gen_ai.server.time_per_output_token
        description: An answered request's time for each token after the first
        include_resource_attributes: *labels
        unit: s
        conditions:
          - >-
            span.name == "request" and span.attributes["serving.request.role"] != "prefill"
            and (span.attributes["serving.request.outcome"] == "completed"
            or span.attributes["serving.request.outcome"] == "stopped")
            and span.attributes["serving.request.time_per_output_token"] != nil
        histogram:
          value: span.attributes["serving.request.time_per_output_token"]
          buckets: [0.001, 0.002, 0.003, 0.004, 0.005, 0.006, 0.007, 0.008, 0.009, 0.01, 0.012, 0.014, 0.016, 0.018, 0.02, 0.0225,
            0.025, 0.03, 0.035, 0.04, 0.05, 0.06, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5]

      - name: serving.request.queue_time
        description: A request's wait for its first scheduling pass
        include_resource_attributes: *labels
        unit: s
        conditions:
          - >-
            span.name == "request" and span.attributes["serving.request.role"] != "decode"
            and span.attributes["gen_ai.latency.time_in_queue"] != nil
        histogram:
          value: span.attributes["gen_ai.latency.time_in_queue"]
          buckets: *latency
      - name: serving.request.prefill_time
        description: From a request's first scheduling pass to its first token
        include_resource_attributes: *labels
        unit: s
        conditions:
          - >-
            span.name == "request" and span.attributes["serving.request.role"] != "decode"
            and span.attributes["gen_ai.latency.time_in_model_prefill"] != nil
        histogram:
          value: span.attributes["gen_ai.latency.time_in_model_prefill"]
          buckets: *latency
      - name: serving.request.decode_time
        description: From a request's first token to its last
        include_resource_attributes: *labels
        unit: s
        conditions:
          - >-
            span.name == "request" and span.attributes["serving.request.role"] != "prefill"
            and span.attributes["gen_ai.latency.time_in_model_decode"] != nil
        histogram:
          value: span.attributes["gen_ai.latency.time_in_model_decode"]
          buckets: *latency
      - name: serving.requests
        description: Requests that have ended
        include_resource_attributes: *labels
        attributes: *outcome
        conditions:
          - span.name == "request" and span.attributes["serving.request.role"] != "prefill"
        sum: {value: "1", monotonic: true}
      # An opening row also holds tokens from before the recording.
      - name: serving.expert.tokens
        description: Tokens that a rank's experts got, summed over the layers
        include_resource_attributes: *labels
        attributes:
          - {key: serving.rank}
        conditions:
          - span.name == "expert_load" and span.attributes["serving.experts.opening"] == nil
        sum:
          value: span.attributes["serving.experts.tokens"]
          monotonic: true
      # Either side can preempt, and neither sees the other's preemptions.
      - name: serving.preemptions
        description: Preemptions of the requests that have ended
        include_resource_attributes: *labels
        conditions:
          - span.name == "request" and span.attributes["serving.request.preemptions"] != nil
        sum:
          value: span.attributes["serving.request.preemptions"]
          monotonic: true

      # One counter, with a label for each part of the time budget.
      - &budget
        name: serving.request.time
        description: The time budgets of the requests that have ended
        include_resource_attributes: *labels
        unit: s
        attributes: [{key: part, default_value: ingress}]
        conditions: ['span.attributes["serving.request.time.ingress"] != nil']
        sum: {value: 'span.attributes["serving.request.time.ingress"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: queue}]
        conditions: ['span.attributes["serving.request.time.queue"] != nil']
        sum: {value: 'span.attributes["serving.request.time.queue"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: kv_transfer}]
        conditions: ['span.attributes["serving.request.time.kv_transfer"] != nil']
        sum: {value: 'span.attributes["serving.request.time.kv_transfer"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: prefill}]
        conditions: ['span.attributes["serving.request.time.prefill"] != nil']
        sum: {value: 'span.attributes["serving.request.time.prefill"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: decode}]
        conditions: ['span.attributes["serving.request.time.decode"] != nil']
        sum: {value: 'span.attributes["serving.request.time.decode"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: interference}]
        conditions: ['span.attributes["serving.request.time.interference"] != nil']
        sum: {value: 'span.attributes["serving.request.time.interference"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: shared_steps}]
        conditions: ['span.attributes["serving.request.time.shared_steps"] != nil']
        sum: {value: 'span.attributes["serving.request.time.shared_steps"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: slow_steps}]
        conditions: ['span.attributes["serving.request.time.slow_steps"] != nil']
        sum: {value: 'span.attributes["serving.request.time.slow_steps"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: preempted}]
        conditions: ['span.attributes["serving.request.time.preempted"] != nil']
        sum: {value: 'span.attributes["serving.request.time.preempted"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: recompute}]
        conditions: ['span.attributes["serving.request.time.recompute"] != nil']
        sum: {value: 'span.attributes["serving.request.time.recompute"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: between_steps}]
        conditions: ['span.attributes["serving.request.time.between_steps"] != nil']
        sum: {value: 'span.attributes["serving.request.time.between_steps"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: egress}]
        conditions: ['span.attributes["serving.request.time.egress"] != nil']
        sum: {value: 'span.attributes["serving.request.time.egress"]', monotonic: true}
      - <<: *budget
        attributes: [{key: part, default_value: unrecorded}]
        conditions: ['span.attributes["serving.request.time.unrecorded"] != nil']
        sum: {value: 'span.attributes["serving.request.time.unrecorded"]', monotonic: true}

      - name: serving.step.requests
        description: Requests in a step's batch
        include_resource_attributes: *labels
        attributes: &phase
          - {key: serving.step.phase}
        conditions:
          - span.name == "step" and span.attributes["serving.step.requests"] != nil
        histogram:
          value: span.attributes["serving.step.requests"]
          buckets: [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024]
      - name: serving.step.tokens
        description: Tokens in a step's batch
        include_resource_attributes: *labels
        attributes: *phase
        conditions:
          - span.name == "step" and span.attributes["serving.step.tokens"] != nil
        histogram:
          value: span.attributes["serving.step.tokens"]
          buckets: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536]
      # Each gauge has the value of the last step, or zero if the engine fell idle after it.
      - &waiting_requests
        name: serving.waiting_requests
        description: Length of the waiting queue
        include_resource_attributes: *labels
        attributes: &rank
          - {key: serving.dp_rank, optional: true}
        conditions: &busy
          - span.name == "step" and span.attributes["serving.step.then_idle"] == nil
        gauge:
          value: span.attributes["serving.step.waiting_requests"]
      - <<: *waiting_requests
        conditions:
          - span.attributes["serving.step.then_idle"] == true and span.attributes["serving.step.waiting_requests"] != nil
        gauge: {value: "0"}
      - &running_requests
        name: serving.running_requests
        description: Length of the running queue
        include_resource_attributes: *labels
        attributes: *rank
        conditions: *busy
        gauge:
          value: span.attributes["serving.step.running_requests"]
      - <<: *running_requests
        conditions:
          - span.attributes["serving.step.then_idle"] == true and span.attributes["serving.step.running_requests"] != nil
        gauge: {value: "0"}
      - &kv_cache_usage
        name: serving.kv_cache_usage
        description: Share of the KV cache in use
        unit: "1"
        include_resource_attributes: *labels
        attributes: *rank
        conditions: *busy
        gauge:
          value: span.attributes["serving.step.kv_cache_usage"]
      - <<: *kv_cache_usage
        conditions:
          - span.attributes["serving.step.then_idle"] == true and span.attributes["serving.step.kv_cache_usage"] != nil
        gauge: {value: "0.0"}

  # By model and tenant. Clients choose these labels, so they have a pipeline of their own, with a
  # limit. What the limit drops is still in the metrics above.
  signal_to_metrics/tenants:
    spans:
      - <<: *duration
        name: serving.tenant.request_duration
        attributes: &who
          - {key: gen_ai.request.model, default_value: unknown}
          - {key: serving.request.tenant, optional: true}
      - <<: *first_token
        name: serving.tenant.time_to_first_token
        attributes: *who
      - <<: *per_token
        name: serving.tenant.time_per_output_token
        attributes: *who
      - name: serving.tenant.cost_to_others
        description: The delay that the requests which have ended caused others
        include_resource_attributes: *labels
        unit: s
        attributes: *who
        conditions: ['span.attributes["serving.request.time_cost_to_others"] != nil']
        sum: {value: 'span.attributes["serving.request.time_cost_to_others"]', monotonic: true}

  # serving.span.duration, by span name. Only this connector makes exemplars.
  span_metrics:
    namespace: serving.span
    dimensions:
      - name: serving.step.phase
      - name: serving.request.role
      # These two give slow spans series of their own, where ordinary ones cannot use up the exemplars.
      - name: serving.step.slow
      - name: serving.request.bottleneck
    exclude_dimensions: [service.name, span.kind, status.code, collector.instance.id]
    add_resource_attributes: true
    # The same as the labels above.
    resource_metrics_key_attributes:
      [service.name, service.namespace, service.instance.id, host.name, serving.engine, gen_ai.provider.name, k8s.namespace.name]
    # Custom spans bring names of their own.
    aggregation_cardinality_limit: 150
    metrics_expiration: 24h
    # Exemplars last for one flush, so this matches the usual scrape interval.
    metrics_flush_interval: 15s
    # It keeps each series' first ones of a flush, and the exporter then shows one for each bucket.
    # So the slowest bucket has one if this covers a flush: 66 spans a second.
    exemplars: {enabled: true, max_per_data_point: 1000}
    histogram:
      unit: s
      explicit:
        buckets: [500us, 1ms, 2ms, 3ms, 4ms, 5ms, 6ms, 7ms, 8ms, 9ms, 10ms, 12ms, 14ms, 16ms, 18ms, 20ms, 22ms, 25ms, 28ms, 32ms, 36ms,
          40ms, 45ms, 50ms, 60ms, 75ms, 100ms, 150ms, 200ms, 300ms, 500ms, 750ms, 1s, 2s, 3s, 5s, 10s, 20s, 40s, 80s, 160s]

processors:
  # signal_to_metrics gives deltas without a start time, which the prometheus exporter does not add up.
  delta_to_cumulative:
    # The default of 5m would reset the counts during an outage or a quiet spell.
    max_stale: 24h
  delta_to_cumulative/tenants:
    max_stale: 24h
    # Each model and tenant takes four on each host. Further ones are dropped.
    max_streams: 400
  resource/provider:
    attributes:
      - {action: insert, key: gen_ai.provider.name, from_attribute: serving.engine}

exporters:
  prometheus:
    endpoint: ${env:LISTEN_HOST:-127.0.0.1}:${env:METRICS_PORT:-9464}
    enable_open_metrics: true
    metric_expiration: 24h
    without_scope_info: true
    translation_strategy: UnderscoreEscapingWithSuffixes
    resource_constant_labels:
      included: [service.name, host.name, gen_ai.provider.name, k8s.namespace.name]

service:
  pipelines:
    traces:
      # The connectors stand beside the exporter, which thins and retries by itself.
      # So they see every span, and see it once.
      exporters: [serving_trace, signal_to_metrics, signal_to_metrics/tenants, span_metrics]
    metrics:
      receivers: [signal_to_metrics, span_metrics]
      processors: [delta_to_cumulative, resource/provider]
      exporters: [prometheus]
    metrics/tenants:
      receivers: [signal_to_metrics/tenants]
      processors: [delta_to_cumulative/tenants, resource/provider]
      exporters: [prometheus]
