# What server.conf sets, for the official chart nats/nats 1.x. docs/deployment.md has the
# commands, and the three Secrets that this names.

tlsCA: {enabled: true, secretName: nats-tls}

config:
  nats:
    tls: {enabled: true, secretName: nats-tls}
  cluster:
    enabled: true
    replicas: 3
    # A route is above all permissions, and any certificate from this CA opens one.
    # Give no client a certificate from it.
    tls: {enabled: true, secretName: nats-tls}
  jetstream:
    enabled: true
    # The two streams reserve 6 GiB by default.
    fileStore:
      pvc: {size: 20Gi}
    # The default syncs every two minutes, so a power cut could lose stored events.
    merge: {sync_interval: always}
  merge:
    $include: ../nats-users/users.conf

container:
  merge:
    envFrom:
      - secretRef: {name: nats-passwords}
  patch:
    - {op: add, path: /volumeMounts/-, value: {name: users, mountPath: /etc/nats-users, readOnly: true}}

podTemplate:
  topologySpreadConstraints:
    kubernetes.io/hostname: {maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
  patch:
    - {op: add, path: /spec/volumes/-, value: {name: users, secret: {secretName: nats-users}}}
