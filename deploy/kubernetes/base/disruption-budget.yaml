apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: grantworker
spec:
  maxUnavailable: 1
  # While Postgres is away no replica is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: grantworker
      app.kubernetes.io/component: worker
