# An overlay to copy. Set the image and the patches, fill in catalog.yaml, and drop the
# components whose operators you do not run. The Secrets are made outside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: grantworker

resources:
  - namespace.yaml
  - ../../base

components:
  - ../../components/audit
  - ../../components/keda
  - ../../components/prometheus

images:
  - {name: grantworker, newName: registry.example.com/grantworker, newTag: v1.0.0}

patches:
  # The name of your kube-prometheus-stack in `helm list -A`. With another, it silently
  # scrapes nothing and loads no alert.
  - target: {group: monitoring.coreos.com}
    patch: |
      - {op: replace, path: /metadata/labels/release, value: kube-prometheus-stack}
  # The headless Service of NATS: <release>-headless.<namespace> with the official chart.
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/triggers/0/metadata/natsServerMonitoringEndpoint, value: "nats-headless.nats.svc.cluster.local:8222"}
      - {op: copy, from: /spec/triggers/0/metadata/natsServerMonitoringEndpoint, path: /spec/triggers/1/metadata/natsServerMonitoringEndpoint}

configMapGenerator:
  - name: grantworker
    behavior: merge
    literals:
      - GRANT_STREAM_MAX_BYTES=4GiB
      # From the Secret grantworker-tls. Leave these out for certificates from a public CA.
      - GRANT_NATS_CA=/etc/grantworker/tls/nats-ca.crt
      - GRANT_REDIS_CA=/etc/grantworker/tls/redis-ca.crt
  - name: grantworker-catalog
    files: [catalog.yaml]
