# Scales on the lag of both lanes. Needs KEDA, and the NATS monitoring port.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaled-object.yaml

patches:
  # Or each apply would undo the scaling.
  - target: {kind: Deployment, name: grantworker}
    patch: |
      - {op: remove, path: /spec/replicas}
