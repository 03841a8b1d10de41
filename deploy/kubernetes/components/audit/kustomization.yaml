# Runs `grantworker audit` every night. Needs the Secret grantworker-auditor.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - cronjob.yaml
