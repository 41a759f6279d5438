# The whole fleet on one host. docs/deploy.md has the four commands that start it.
name: cordon

x-cordon: &cordon
  image: cordon:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A gateway gives its calls 15 seconds, and its spool 10 more.
  stop_grace_period: 40s

x-gateway: &gateway
  <<: *cordon
  # The stores' URLs have no _FILE form, and under `environment` they would show in `docker inspect`.
  entrypoint: [sh, -ec, 'url=$$(cat /run/secrets/redis_url); CORDON_REDIS_URL=$$url exec cordon gateway']
  environment:
    CORDON_CONTROL_URL: http://control:8081
    # The link stays on this host's bridge. Between hosts, use TLS.
    CORDON_ALLOW_PLAIN_CONTROL: "true"
    CORDON_GATEWAY_TOKEN_FILE: /run/secrets/gateway_token
    CORDON_LOG_FORMAT: json
  tmpfs: [/tmp]
  networks: [default, gateway-stores]
  depends_on:
    control: { condition: service_started }
    redis: { condition: service_started }

services:
  control:
    <<: *cordon
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    entrypoint: [sh, -ec, 'url=$$(cat /run/secrets/database_url); CORDON_DATABASE_URL=$$url exec cordon control']
    environment:
      CORDON_MASTER_KEY_FILE: /run/secrets/master_key
      CORDON_OPERATOR_TOKEN_FILE: /run/secrets/operator_token
      CORDON_SEARCH_URL: http://opensearch:9200
      CORDON_PUBLIC_URL: http://127.0.0.1:8081
      CORDON_LOG_FORMAT: json
      # An export's tables can outgrow memory.
      TMPDIR: /var/lib/cordon
    secrets: [database_url, master_key, operator_token]
    volumes: ["control:/var/lib/cordon"]
    ports: ["127.0.0.1:8081:8081"]
    networks: [default, control-stores]
    depends_on:
      postgres: { condition: service_healthy }
      opensearch: { condition: service_healthy }

  gateway-1:
    <<: *gateway
    secrets: [redis_url, { source: gateway_1_token, target: gateway_token }]
    volumes: ["gateway-1:/var/lib/cordon"]
    ports: ["127.0.0.1:8080:8080"]

  gateway-2:
    <<: *gateway
    secrets: [redis_url, { source: gateway_2_token, target: gateway_token }]
    volumes: ["gateway-2:/var/lib/cordon"]
    ports: ["127.0.0.1:8082:8080"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: cordon
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [control-stores]
    healthcheck:
      # Over TCP, because the server that sets the database up answers on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, cordon]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    # An evicted or forgotten key would be a budget reset, or a vault lost.
    command: [redis-server, /run/secrets/redis_conf, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    secrets: [redis_conf]
    volumes: ["redis:/data"]
    networks: [gateway-stores]

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
      # No password: only the control plane and its database are on this network.
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
    volumes: ["opensearch:/usr/share/opensearch/data"]
    networks: [control-stores]
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      start_period: 3m

networks:
  control-stores: { internal: true }
  gateway-stores: { internal: true }

volumes:
  control:
  gateway-1:
  gateway-2:
  postgres:
  redis:
  opensearch:

secrets:
  master_key: { file: secrets/master_key }
  operator_token: { file: secrets/operator_token }
  postgres_password: { file: secrets/postgres_password }
  database_url: { file: secrets/database_url }
  redis_conf: { file: secrets/redis_conf }
  redis_url: { file: secrets/redis_url }
  gateway_1_token: { file: secrets/gateway_1_token }
  gateway_2_token: { file: secrets/gateway_2_token }
