# Everything in one namespace, for kind, minikube or k3d. Not for real data: the
# password is public, NATS has no users, and no server is replicated.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: grantworker-local

resources:
  - namespace.yaml
  - ../../base
  - postgres.yaml
  - nats.yaml
  - redis.yaml
  - network-policy.yaml

images:
  - {name: grantworker, newTag: local}

configMapGenerator:
  - name: grantworker
    behavior: merge
    literals:
      - GRANT_STREAM_REPLICAS=1
      - GRANT_STREAM_MAX_BYTES=1GiB
      - GRANT_LOG_FORMAT=text
  - name: grantworker-catalog
    files: [catalog.yaml]
  - name: nats
    files: [nats.conf]

secretGenerator:
  - name: grantworker-worker
    literals:
      - GRANT_DATABASE_URL=postgres://grantworker:local-only@postgres:5432/grantworker?sslmode=disable
      - GRANT_NATS_URL=nats://nats:4222
      - GRANT_REDIS_URL=redis://redis:6379
      - GRANT_API_TOKENS=[{"name":"local","token":"local-only","scopes":["read","spend","operate"]}]
  - name: grantworker-migrator
    literals:
      - GRANT_DATABASE_URL=postgres://grantworker:local-only@postgres:5432/grantworker?sslmode=disable
  - name: postgres
    literals:
      - POSTGRES_USER=grantworker
      - POSTGRES_PASSWORD=local-only
