# From the checkout's root:
#
#   docker buildx build --platform linux/amd64,linux/arm64 -f deploy/Dockerfile -t servingtrace .
#
# scripts/image puts binaries that are already built in the place of the first stage.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=linux GOARCH=$TARGETARCH make build && mkdir -p /empty/servingtrace

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/ /usr/bin/
COPY deploy/sidecar.yaml deploy/metrics.yaml deploy/pod.yaml /etc/servingtrace/
COPY deploy/gateway/ /etc/servingtrace/gateway/
# A new named volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /empty/ /var/lib/
ENV PATH=/usr/bin STATE_DIR=/var/lib/servingtrace
# The collector then takes 15 to 30% less memory, for a little more CPU.
ENV GOGC=50
USER 65532:65532
ENTRYPOINT ["/usr/bin/otelcol-servingtrace", "--feature-gates=extension.healthcheck.useComponentStatus"]
CMD ["--config=/etc/servingtrace/sidecar.yaml", "--config=/etc/servingtrace/metrics.yaml"]
