apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: grantworker
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: grantworker
  policyTypes: [Ingress, Egress]
  ingress:
    # Label the API's callers, or their namespace, with grantworker/client=true.
    - from:
        - podSelector:
            matchLabels: {grantworker/client: "true"}
        - namespaceSelector:
            matchLabels: {grantworker/client: "true"}
      ports:
        - port: http
  egress:
    # By port alone, since only an overlay knows where the servers are.
    - ports:
        - {port: 53, protocol: UDP}
        - port: 53
        - port: 5432 # Postgres
        - port: 6432 # PgBouncer
        - port: 4222 # NATS
        - port: 6379 # Redis
        - port: 26379 # Sentinel
        - port: 4317 # OTLP over gRPC
        - port: 4318 # OTLP over HTTP
