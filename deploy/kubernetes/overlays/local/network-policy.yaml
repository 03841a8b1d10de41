apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servers
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [postgres, nats, redis]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
