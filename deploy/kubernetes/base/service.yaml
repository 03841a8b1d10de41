apiVersion: v1
kind: Service
metadata:
  name: grantworker
  labels:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: worker
spec:
  selector:
    app.kubernetes.io/name: grantworker
    app.kubernetes.io/component: worker
  ports:
    - {name: http, port: 8080, targetPort: http}
