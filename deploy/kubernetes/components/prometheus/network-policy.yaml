apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: grantworker-scrape
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: grantworker
      app.kubernetes.io/component: worker
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: monitor
