apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: {servingtrace/sidecar: "true"}
    spec:
      initContainers:
        # It starts before the engine and stops after it. It has no probe, since a failed one would take
        # the pod out of service, and declares no port, since with hostNetwork that would keep pods apart.
        - name: servingtrace
          image: servingtrace
          restartPolicy: Always
          # Whatever ends the collector, the container stays up.
          command:
            - servingtrace
            - supervise
            - --max-mib=448
            - --
            - otelcol-servingtrace
            - --feature-gates=extension.healthcheck.useComponentStatus
          args:
            - --config=/etc/servingtrace/sidecar.yaml
            - --config=/etc/servingtrace/metrics.yaml
            - --config=/etc/servingtrace/pod.yaml
            - --set=processors::serving_trace::max_open_requests=22000
          # Your settings, above all OTEL_EXPORTER_OTLP_ENDPOINT.
          envFrom:
            - configMapRef: {name: servingtrace, optional: true}
            - secretRef: {name: servingtrace, optional: true}
          env:
            - {name: PROF_DIR, value: /servingtrace/recording}
            - {name: GOMEMLIMIT, value: 180MiB}
            - {name: LISTEN_HOST, value: 0.0.0.0}
            # One range, for the NetworkPolicy. Were they unset, a Service named "metrics" would set one to a URL.
            - {name: HEALTH_PORT, value: "9463"}
            - {name: METRICS_PORT, value: "9464"}
            - {name: OWN_METRICS_PORT, value: "9465"}
            - {name: OTLP_PORT, value: "9466"}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          # The memory covers --max-mib and the state's volume. Equal requests keep a Guaranteed pod so.
          resources:
            limits: {cpu: 500m, memory: 640Mi}
            requests: {cpu: 500m, memory: 640Mi}
          # Its group is the pod's runAsGroup, or else 0. The engine's files can be read by their group.
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: servingtrace-recording, mountPath: /servingtrace/recording, readOnly: true}
            - {name: servingtrace-state, mountPath: /var/lib/servingtrace}
      volumes:
        - {name: servingtrace-state, emptyDir: {medium: Memory, sizeLimit: 128Mi}}
