# Scraping, alerts and the dashboard, for the Prometheus operator and the Grafana sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pod-monitor.yaml
  - network-policy.yaml
  - alerts.yaml

configMapGenerator:
  - name: grantworker-dashboard
    files: [grantworker.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
