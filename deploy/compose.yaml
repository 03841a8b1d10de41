# Three replicas and their servers on one machine, for trying things out:
#   docker compose -f deploy/compose.yaml up --build
# Only the replicas' HTTP ports are published, and only on loopback.
name: grantworker

x-grantworker: &grantworker
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args: [GO_IMAGE, BASE_IMAGE, GOPROXY]
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    GRANT_DATABASE_URL: postgres://grantworker@postgres:5432/grantworker?sslmode=disable
    GRANT_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:-local-only}
    GRANT_NATS_URL: nats://nats:4222
    GRANT_REDIS_URL: redis://redis:6379
    GRANT_STREAM_MAX_BYTES: 1GiB
    GRANT_API_TOKENS: ${GRANT_API_TOKENS:-}
    GRANT_LOG_FORMAT: text

services:
  worker:
    <<: *grantworker
    deploy:
      replicas: 3
    ports: ["127.0.0.1:8080-8082:8080"]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      catalog: {condition: service_completed_successfully}
      nats: {condition: service_started}

  catalog:
    <<: *grantworker
    command: [catalog, apply, /catalog.yaml, --by, compose]
    volumes: ["${CATALOG:-../internal/files/catalogfile/example.yaml}:/catalog.yaml:ro"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    environment:
      POSTGRES_USER: grantworker
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-only}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, which the server does not offer while it is being initialized.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=grantworker]
      interval: 2s
      retries: 30

  nats:
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    command: [nats-server, --config, /etc/nats/single.conf]
    volumes: ["./kubernetes/overlays/local/nats.conf:/etc/nats/single.conf:ro", "nats:/data"]
    restart: unless-stopped

  redis:
    image: ${REDIS_IMAGE:-redis:7-alpine}
    # Locks, limits and the cache can all be lost.
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  postgres:
  nats:
