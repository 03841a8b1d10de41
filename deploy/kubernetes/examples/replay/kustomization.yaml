# A replay, with the image and settings of your overlay. Needs the Secret
# grantworker-operator. The selector applies the Job and leaves the rest alone:
#   kubectl apply -k deploy/kubernetes/examples/replay -l app.kubernetes.io/component=replay
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: grantworker

resources:
  - ../production
  - job.yaml

replacements:
  - source: {kind: Deployment, name: grantworker, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Job, name: grantworker-replay}
        fieldPaths: [spec.template.spec.containers.0.image]
