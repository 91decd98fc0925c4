# Jaeger, and a sidecar that follows a profiler folder on this host:
#
#   PROF_DIR=/prof PROF_GID=$(stat -c %g /prof) docker compose -f deploy/compose.yaml up
#
# Search requests at http://localhost:16686, and steps at http://localhost:16687.
name: servingtrace

services:
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    command: [--config=/etc/jaeger/jaeger.yaml]
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
      MAX_TRACES: ${MAX_TRACES:-20000}
      # Or the traces of its own queries would push requests out.
      OTEL_TRACES_SAMPLER: always_off
    volumes: [./jaeger.yaml:/etc/jaeger/jaeger.yaml:ro]
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:16687:16687"]
    # Unlike the default driver, this one rotates its files.
    logging: {driver: local}

  servingtrace:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
      # With `notable`, the steps that requests link to stay in Jaeger for far longer.
      STEPS: ${STEPS:-all}
      LISTEN_HOST: 0.0.0.0
      GOMEMLIMIT: 180MiB
    # The profiler's files can be read only by their owner and their group.
    group_add: ["${PROF_GID:-0}"]
    volumes:
      - ${PROF_DIR:?name the profiler's folder by its full path}:/prof:ro
      - state:/var/lib/servingtrace
    # The health check, the collector's own metrics, and the engine's metrics.
    ports: ["127.0.0.1:13133:13133", "127.0.0.1:8888:8888", "127.0.0.1:9464:9464"]
    read_only: true
    cap_drop: [ALL]
    mem_limit: 256m
    restart: unless-stopped
    logging: {driver: local}
    # Above the receiver's and the processor's shutdown_timeout together.
    stop_grace_period: 25s
    depends_on: [jaeger]

volumes:
  state:
