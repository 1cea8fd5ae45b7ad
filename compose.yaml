# Architect for one person. See docs/deployment.md.
#   docker compose up -d
#   docker compose exec gateway architect dashboard
name: architect

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-service: &service
  <<: *confined
  image: ${ARCHITECT_IMAGE:-architect:local}
  # The gateway's entry builds it.
  pull_policy: never
  tmpfs: [/tmp]
  # Longer than the 30 seconds in which a service finishes its runs.
  stop_grace_period: 40s
  depends_on:
    nats: { condition: service_healthy }

x-settings: &settings
  TZ: ${TZ:-UTC}
  ARCHITECT_NATS_URL_FILE: /run/credentials/nats-url
  ARCHITECT_PUBLIC_URL: ${ARCHITECT_PUBLIC_URL:-http://localhost:${ARCHITECT_PORT:-3001}}
  ARCHITECT_WEBHOOK_URL: ${ARCHITECT_WEBHOOK_URL:-http://localhost:${ARCHITECT_WEBHOOK_PORT:-3002}}
  # Docker Desktop leads this name to the host's loopback, and so to the published ports.
  ARCHITECT_OWN_SERVICES: host.docker.internal:${ARCHITECT_PORT:-3001},host.docker.internal:${ARCHITECT_WEBHOOK_PORT:-3002}

services:
  # Makes the NATS passwords at the first start, and exits.
  credentials:
    <<: *confined
    image: ${ARCHITECT_IMAGE:-architect:local}
    pull_policy: never
    entrypoint: [create-credentials, /credentials, nats]
    restart: "no"
    healthcheck: { disable: true }
    # New volumes belong to root.
    user: "0:0"
    network_mode: none
    volumes:
      - nats-credentials:/credentials/nats
      - gateway-credentials:/credentials/gateway
      - scheduler-credentials:/credentials/scheduler
      - webhook-credentials:/credentials/webhook
      - marketplace-credentials:/credentials/marketplace
      - runner-credentials:/credentials/runner
      - browser-credentials:/credentials/browser

  nats:
    <<: *confined
    image: ${NATS_IMAGE:-nats:2.12-alpine}
    command: [nats-server, --config, /etc/nats/nats.conf]
    user: "1000:1000"
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
    depends_on:
      credentials: { condition: service_completed_successfully }
    networks: [default, sandbox, browser]
    volumes:
      - ./deploy/nats/nats.conf:/etc/nats/nats.conf:ro,z
      - nats-credentials:/etc/nats/credentials:ro

  gateway:
    <<: *service
    build:
      context: .
      args: [BINARIES, DEBIAN_IMAGE, NODE_IMAGE, RUST_IMAGE, RUSTY_V8_MIRROR]
    command: [serve, gateway]
    environment: *settings
    ports: ["127.0.0.1:${ARCHITECT_PORT:-3001}:3001"]
    volumes:
      - data:/data
      - gateway-credentials:/run/credentials:ro

  scheduler:
    <<: *service
    command: [serve, scheduler]
    environment: *settings
    volumes:
      - data:/data
      - scheduler-credentials:/run/credentials:ro

  webhook:
    <<: *service
    command: [serve, webhook]
    environment: *settings
    ports: ["127.0.0.1:${ARCHITECT_WEBHOOK_PORT:-3002}:3002"]
    volumes:
      - data:/data
      - webhook-credentials:/run/credentials:ro

  marketplace:
    <<: *service
    command: [serve, marketplace]
    environment: *settings
    volumes:
      - marketplace-credentials:/run/credentials:ro

  sandbox-runner:
    <<: *service
    image: ${ARCHITECT_RUNNER_IMAGE:-architect-runner:local}
    build:
      context: .
      target: runner
      args: [BINARIES, DEBIAN_IMAGE, NODE_IMAGE, NSJAIL, PROGRAMS, RUST_IMAGE, RUSTY_V8_MIRROR]
    environment: *settings
    user: ${ARCHITECT_RUNNER_USER:-1000:1000}
    security_opt: &may-make-namespaces
      - no-new-privileges:true
      # Docker's own profiles keep nsjail from making namespaces and mounts.
      - seccomp=./deploy/profiles/seccomp.json
      - apparmor=${ARCHITECT_APPARMOR_PROFILE:-unconfined}
    mem_limit: ${ARCHITECT_RUNNER_MEMORY:-4g}
    pids_limit: 8192
    # Of Architect's containers, it shares a network with NATS alone.
    networks: [sandbox]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ${ARCHITECT_WORKSPACE:-workspace}:/workspace
      - runner-credentials:/run/credentials:ro

  # Optional: docker compose --profile browser up -d
  browser:
    <<: *service
    profiles: [browser]
    image: ${ARCHITECT_BROWSER_IMAGE:-architect-browser:local}
    build:
      context: .
      target: browser
      args: [BINARIES, DEBIAN_IMAGE, NODE_IMAGE, RUST_IMAGE, RUSTY_V8_MIRROR]
    environment: *settings
    # Chromium's own sandbox needs them too.
    security_opt: *may-make-namespaces
    mem_limit: 4g
    pids_limit: 8192
    networks: [browser]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - browser-files:/browser
      - browser-credentials:/run/credentials:ro

networks:
  sandbox:
  browser:

volumes:
  data:
  workspace:
  browser-files:
  nats-credentials:
  gateway-credentials:
  scheduler-credentials:
  webhook-credentials:
  marketplace-credentials:
  runner-credentials:
  browser-credentials:
