apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: grantworker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: grantworker
      app.kubernetes.io/component: worker
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
