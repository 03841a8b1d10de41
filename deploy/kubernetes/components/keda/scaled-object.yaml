apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: grantworker
spec:
  scaleTargetRef: {name: grantworker}
  # Never 0: replicas also serve the API and release scheduled events.
  minReplicaCount: 3
  # Lag also grows when Postgres is the limit, and more replicas then make it worse.
  # Keep (this + 1) × GRANT_DATABASE_POOL_SIZE under max_connections.
  maxReplicaCount: 6
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
          policies:
            - {type: Pods, value: 1, periodSeconds: 60}
  # Thresholds are messages for each replica. A bulk message holds up to 1,000 events.
  # KEDA asks each NATS server at <pod>.<this address>, so it must be the headless Service.
  # The official chart's other Service also lacks the monitoring port.
  triggers:
    - type: nats-jetstream
      name: live
      metadata:
        natsServerMonitoringEndpoint: nats-headless.nats.svc.cluster.local:8222
        account: GRANTS
        stream: GRANTS
        consumer: grantworker-live
        lagThreshold: "10000"
    - type: nats-jetstream
      name: bulk
      metadata:
        natsServerMonitoringEndpoint: nats-headless.nats.svc.cluster.local:8222
        account: GRANTS
        stream: GRANTS
        consumer: grantworker-bulk
        lagThreshold: "1000"
