apiVersion: batch/v1
kind: CronJob
metadata:
  # The alert GrantworkerAuditFailed looks for this name.
  name: grantworker-audit
  labels:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: audit
spec:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      # A finding exits with 1, and another try would find it again.
      backoffLimit: 0
      activeDeadlineSeconds: 14400
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions:
              - {type: DisruptionTarget, status: "True"}
      template:
        metadata:
          labels:
            app.kubernetes.io/name: grantworker
            app.kubernetes.io/component: audit
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: audit
              image: grantworker
              args: [audit]
              envFrom:
                - configMapRef: {name: grantworker}
              env:
                - name: GRANT_DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: grantworker-auditor, key: GRANT_DATABASE_URL}
                - name: GRANT_NATS_URL
                  valueFrom:
                    secretKeyRef: {name: grantworker-auditor, key: GRANT_NATS_URL}
                - {name: GRANT_NATS_INBOX_PREFIX, value: _INBOX_auditor}
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: tls, mountPath: /etc/grantworker/tls, readOnly: true}
          volumes:
            - name: tmp
              emptyDir: {}
            - name: tls
              secret: {secretName: grantworker-tls, optional: true}
