apiVersion: apps/v1
kind: Deployment
metadata:
  name: servingtrace-worker
spec:
  template:
    metadata:
      # It has only the collector's own metrics.
      labels: {servingtrace/forwards: "true"}
    spec:
      initContainers:
        - name: servingtrace
          args:
            - --config=/etc/servingtrace/gateway/sidecar.yaml
            - --config=/etc/servingtrace/pod.yaml
            - --set=service::pipelines::traces::processors=[resource]
            # The settings and secrets for the back end are not for the leader.
            - --set=exporters::serving_trace::endpoint=http://$(LWS_LEADER_ADDRESS):$(OTLP_PORT)
            - --set=exporters::serving_trace::protocol=grpc
          env:
            - {name: INSTANCE, value: $(LWS_LEADER_ADDRESS)}
