# An overlay supplies the image, the ConfigMap grantworker-catalog and the Secrets.
# See ../examples/production and docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - network-policy.yaml
  - catalog-job.yaml

configMapGenerator:
  - name: grantworker
    literals:
      # The catalog Job migrates, with a role that may.
      - GRANT_MIGRATE=false
      - GRANT_STREAM_REPLICAS=3
      # Six replicas and one more in a rollout stay under Postgres's default of 100.
      - GRANT_DATABASE_POOL_SIZE=12
