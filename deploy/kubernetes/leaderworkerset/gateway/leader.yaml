apiVersion: apps/v1
kind: Deployment
metadata:
  name: servingtrace-leader
spec:
  template:
    spec:
      initContainers:
        - name: servingtrace
          args:
            - --config=/etc/servingtrace/gateway/gateway.yaml
            - --config=/etc/servingtrace/gateway/leader.yaml
            - --config=/etc/servingtrace/metrics.yaml
            - --config=/etc/servingtrace/pod.yaml
            - --set=processors::serving_trace::max_open_requests=22000
          env:
            - {name: INSTANCE, value: $(LWS_LEADER_ADDRESS)}
