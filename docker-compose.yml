# Temporal on PostgreSQL, its Web UI, an object store, two Plait workers and the HTTP server.
# Temporal has no authentication here, so ports are published on loopback only.
# See docs/reference/deployment.md.
name: plait

x-password: &password ${POSTGRES_PASSWORD:-temporal}
x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: plait
  AWS_SECRET_ACCESS_KEY: ${PLAIT_STORE_SECRET:-plait-store-secret}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs during first set-up answers on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, temporal]
      interval: 2s
      retries: 60

  # Creates Temporal's two databases, or brings them up to this version.
  schema:
    image: &tools temporalio/admin-tools:1.31.0
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: *password
    entrypoint: [sh, -ec]
    command:
      - |
        migrate() {
          temporal-sql-tool --db "$$1" create-database
          temporal-sql-tool --db "$$1" setup-schema --version 0.0
          temporal-sql-tool --db "$$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      # The server needs this file and the image has none. Empty means the defaults.
      DYNAMIC_CONFIG_FILE_PATH: /dev/null
      TEMPORAL_VERSION_CHECK_DISABLED: "1"
      LOG_LEVEL: warn
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60

  # Creates the namespace and its search attributes, and ends once the server hands out its work.
  namespace:
    image: *tools
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
      RETENTION: ${PLAIT_RETENTION:-30d}
    entrypoint: [sh, -ec]
    command:
      - |
        for try in $$(seq 60); do
          temporal task-queue describe --task-queue plait >/dev/null 2>&1 &&
            temporal operator search-attribute create --name PlaitAgent --type Keyword --name PlaitSession --type Keyword \
              --name PlaitStatus --type Keyword --name PlaitFailure --type Keyword && exit 0
          temporal operator namespace create --namespace "$$TEMPORAL_NAMESPACE" --retention "$$RETENTION" || true
          sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      namespace: {condition: service_completed_successfully}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s

  # SeaweedFS, as S3. Only that port asks for the keys, so the others stay inside the container.
  # It makes the bucket on the first write.
  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    environment: *store-keys
    entrypoint: [weed, server]
    command:
      - -dir=/data
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    volumes:
      - store:/data
    # It answers at once, but holds writes for its first 15 seconds.
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 20s

  # The image's own command and health check apply. The workers share no volume.
  worker:
    build: .
    restart: unless-stopped
    deploy:
      replicas: 2
    depends_on:
      namespace: {condition: service_completed_successfully}
      store: {condition: service_healthy}
    # Reaps the processes that tool servers leave behind.
    init: true
    # A stopping worker gives running calls 30 seconds.
    stop_grace_period: 45s
    environment:
      <<: *store-keys
      PLAIT_STORE: s3://plait?endpoint=http://store:8333&region=us-east-1
      TEMPORAL_ADDRESS: temporal:7233
      # Agent files run unconfirmed, so review them before you mount them.
      PLAIT_TRUST: "1"
      # These pass through when they are set where Compose runs.
      PLAIT_MODEL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENROUTER_API_KEY:
      OPENROUTER_BASE_URL:
      GEMINI_API_KEY:
      GOOGLE_API_KEY:
      GEMINI_BASE_URL:
      GROQ_API_KEY:
      GROQ_BASE_URL:
      OLLAMA_HOST:
      LLAMACPP_BASE_URL:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    # A model server on this machine has this name, as 127.0.0.1 is the container.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ./agents:/project/agents:ro

  # It needs its tokens, so it starts only with --profile http.
  http:
    profiles: [http]
    build: .
    restart: unless-stopped
    depends_on:
      namespace: {condition: service_completed_successfully}
    command: [serve, http, --listen, ":8080", --tokens, /tokens.yaml]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      PLAIT_APP_TOKEN:
      PLAIT_APPROVER_TOKEN:
    configs:
      - {source: tokens, target: /tokens.yaml}
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s

configs:
  tokens:
    content: |
      - {name: app, token_env: PLAIT_APP_TOKEN, can: [run, read]}
      - {name: approver, token_env: PLAIT_APPROVER_TOKEN, can: [read, approve]}

volumes:
  postgres:
  store:
