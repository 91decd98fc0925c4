# Adds servingtrace to one LeaderWorkerSet that has a leaderTemplate. The leader's sidecar is
# its group's gateway. Use it in place of ../component. See docs/kubernetes.md.
#
# Kustomize can merge containers only in kinds that it knows. So the two pod templates are
# copied into Deployments, patched there, and copied back. Those Deployments are not output.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [unpack, ../component, gateway]
replacements:
  - source: {kind: Deployment, name: servingtrace-leader, fieldPath: spec.template}
    targets:
      - {select: {kind: LeaderWorkerSet}, fieldPaths: [spec.leaderWorkerTemplate.leaderTemplate]}
  - source: {kind: Deployment, name: servingtrace-worker, fieldPath: spec.template}
    targets:
      - {select: {kind: LeaderWorkerSet}, fieldPaths: [spec.leaderWorkerTemplate.workerTemplate]}
configurations: [fields.yaml]
