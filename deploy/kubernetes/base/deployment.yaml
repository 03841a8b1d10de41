apiVersion: apps/v1
kind: Deployment
metadata:
  name: grantworker
  labels:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: worker
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    # A new replica is not ready until the schema is, so the old ones stay till then.
    # For an upgrade that needs them stopped, see "Upgrading" in docs/deployment.md.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: grantworker
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: grantworker
        app.kubernetes.io/component: worker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # 5 s of preStop, at most 20 s of GRANT_DRAIN_TIMEOUT, and the last spans.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: grantworker
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: grantworker
          args: [run]
          ports:
            - {name: http, containerPort: 8080}
            - {name: monitor, containerPort: 9090}
          envFrom:
            - configMapRef: {name: grantworker}
          env:
            - name: GRANT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: grantworker-worker, key: GRANT_DATABASE_URL}
            - name: GRANT_NATS_URL
              valueFrom:
                secretKeyRef: {name: grantworker-worker, key: GRANT_NATS_URL}
            - name: GRANT_REDIS_URL
              valueFrom:
                secretKeyRef: {name: grantworker-worker, key: GRANT_REDIS_URL, optional: true}
            - name: GRANT_API_TOKENS
              valueFrom:
                secretKeyRef: {name: grantworker-worker, key: GRANT_API_TOKENS, optional: true}
            - {name: GRANT_NATS_INBOX_PREFIX, value: _INBOX_worker}
            # The Service leaves this port out, so no Ingress publishes the metrics.
            - {name: GRANT_MONITOR_ADDR, value: ":9090"}
            - {name: GOMEMLIMIT, value: 200MiB}
          # From docs/performance.md. A CPU limit would only add latency.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 256Mi}
          # Depends on no server, so an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 2
          lifecycle:
            # The Service must stop sending requests before the listener closes.
            preStop:
              sleep: {seconds: 5}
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
