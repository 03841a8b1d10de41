apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: grantworker
  # kube-prometheus-stack ignores this unless the label is the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: grantworker
      app.kubernetes.io/component: worker
  podMetricsEndpoints:
    - {port: monitor, path: /metrics, interval: 15s}
