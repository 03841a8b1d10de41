# Migrates, and applies the catalog; running it again changes nothing. A Job cannot
# be edited, so delete it before each `kubectl apply`. Argo CD and Flux replace it.
# It fails, and changes nothing, if an upgrade needs the old replicas stopped and they
# still run; see "Upgrading" in docs/deployment.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: grantworker-catalog
  labels:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: catalog
  annotations:
    argocd.argoproj.io/sync-options: Force=true,Replace=true
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 6
  template:
    metadata:
      labels:
        app.kubernetes.io/name: grantworker
        app.kubernetes.io/component: catalog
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
        - name: catalog
          image: grantworker
          args: [catalog, apply, /etc/grantworker/catalog/catalog.yaml, --by, kubernetes]
          envFrom:
            - configMapRef: {name: grantworker}
          env:
            - {name: GRANT_MIGRATE, value: "true"}
            - name: GRANT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: grantworker-migrator, key: GRANT_DATABASE_URL}
            # To drop cached backpacks.
            - name: GRANT_REDIS_URL
              valueFrom:
                secretKeyRef: {name: grantworker-worker, key: GRANT_REDIS_URL, optional: true}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/grantworker/tls, readOnly: true}
            - {name: catalog, mountPath: /etc/grantworker/catalog, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: tls
          secret: {secretName: grantworker-tls, optional: true}
        - name: catalog
          configMap: {name: grantworker-catalog}
