# A team installation. docs/reference/team.md says how to start it.
x-loadlight: &loadlight
  build: {context: ., args: {DRIVERS: "${LOADLIGHT_DRIVERS:-}"}}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env  # Further settings, and the variables that connections name in url_env.
  environment:
    DATABASE_URL: "postgresql://postgres:${POSTGRES_PASSWORD:?Set it in .env}@postgres/loadlight"
    REDIS_URL: "redis://:${REDIS_PASSWORD:?Set it in .env}@redis/0"
    LOADLIGHT_URL: "${LOADLIGHT_URL:-http://localhost:8000}"
    LOADLIGHT_ALLOWED_FOLDERS: "${LOADLIGHT_ALLOWED_FOLDERS:-}"
    LOADLIGHT_LEASE_SECONDS: "${LOADLIGHT_LEASE_SECONDS:-30}"
    LOADLIGHT_MAX_UPLOAD_MB: "${LOADLIGHT_MAX_UPLOAD_MB:-1024}"
  volumes: ["data:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-checked: &checked
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 60s

services:
  web:
    <<: *loadlight
    command: [loadlight, web]
    ports: ["${LOADLIGHT_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck: {<<: *checked, test: [CMD, loadlight, health, web]}

  worker:
    <<: *loadlight
    command: [loadlight, worker]
    stop_grace_period: 1m
    healthcheck: {<<: *checked, test: [CMD, loadlight, health, worker]}

  # Also fires schedules, drives chains and sends alerts.
  sweeper:
    <<: *loadlight
    command: [loadlight, sweeper]
    healthcheck: {<<: *checked, test: [CMD, loadlight, health, sweeper]}

  postgres:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    # A busy slot holds two connections, so the default of 100 would do for only four large workers.
    command: [postgres, -c, max_connections=400]
    environment:
      POSTGRES_DB: loadlight
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?Set it in .env}"
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {<<: *checked, interval: 5s, test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]}

  # It holds only wake-up messages, so it needs no volume.
  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD:?Set it in .env}"
    healthcheck: {<<: *checked, interval: 5s, test: [CMD, redis-cli, -e, ping]}

volumes:
  data:
  database:
