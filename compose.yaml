# Put POSTGRES_PASSWORD and CACHELEDGER_SECRET_KEY in a file named .env; `openssl rand -hex 32` makes one of each.
x-cacheledger: &cacheledger
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://cacheledger:${POSTGRES_PASSWORD:?set it in .env}@postgres/cacheledger
    CELERY_BROKER_URL: redis://valkey
    CACHELEDGER_SECRET_KEY: ${CACHELEDGER_SECRET_KEY:?set it in .env}
    CACHELEDGER_BASE_URL: ${CACHELEDGER_BASE_URL:-http://localhost:8000}
  depends_on:
    postgres:
      condition: service_healthy
    valkey:
      condition: service_started

services:
  web:
    <<: *cacheledger
    command: serve --only web --host 0.0.0.0
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://localhost:8000/healthz')"]
      start_period: 1m

  worker:
    <<: *cacheledger
    command: serve --only worker

  beat:
    <<: *cacheledger
    command: serve --only beat

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: postgres -c jit=off -c shared_buffers=256MB -c work_mem=64MB -c max_wal_size=4GB -c max_locks_per_transaction=512
    shm_size: 512mb
    environment:
      POSTGRES_USER: cacheledger
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "localhost", "--username", "cacheledger"]
      interval: 2s
      start_period: 1m

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: ["valkey-server", "--save", ""]

volumes:
  postgres:
