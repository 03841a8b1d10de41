apiVersion: batch/v1
kind: Job
metadata:
  name: grantworker-replay
  labels:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: replay
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: grantworker
        app.kubernetes.io/component: replay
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
        - name: replay
          image: grantworker
          command: [publisher]
          # Read the preview in the Job's log, then put --wait in place of --dry-run.
          args: [replay, --since, 2h, --dry-run]
          envFrom:
            - configMapRef: {name: grantworker}
          env:
            - name: GRANT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: grantworker-operator, key: GRANT_DATABASE_URL}
            - name: GRANT_NATS_URL
              valueFrom:
                secretKeyRef: {name: grantworker-operator, key: GRANT_NATS_URL}
            - {name: GRANT_NATS_INBOX_PREFIX, value: _INBOX_operator}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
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
