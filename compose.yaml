# A cell of three members and two agents. docs/operating.md says how to use it.

x-part: &part
  image: ${OMEGA_IMAGE:-omega}
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on: {setup: {condition: service_completed_successfully}}

services:
  # Makes the cell at the first start, and gives each part only its own keys.
  setup:
    image: ${OMEGA_IMAGE:-omega}
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /client/client.toml && exit
        omega init /new --members member-1:7400,member-2:7400,member-3:7400
        for n in 1 2 3; do cp -a /new/member-$$n /member-$$n/member; done
        for n in 1 2; do cp -a /new/agent.toml /agent-$$n/; done
        cp -a /new/client.toml /client/
        rm -r /new
    volumes:
      - member-1:/member-1
      - member-2:/member-2
      - member-3:/member-3
      - agent-1:/agent-1
      - agent-2:/agent-2
      - client:/client

  member-1:
    <<: *part
    command: server /data/member --listen 0.0.0.0:7400
    volumes: [member-1:/data]
    ports: ["127.0.0.1:${OMEGA_PORT-7400}:7400"]
  member-2:
    <<: *part
    command: server /data/member --listen 0.0.0.0:7400
    volumes: [member-2:/data]
  member-3:
    <<: *part
    command: server /data/member --listen 0.0.0.0:7400
    volumes: [member-3:/data]

  agent-1:
    <<: *part
    hostname: agent-1
    command: agent --config /data/agent.toml --data /data/node --engine none --stop-tasks
    volumes: [agent-1:/data]
  agent-2:
    <<: *part
    hostname: agent-2
    command: agent --config /data/agent.toml --data /data/node --engine none --stop-tasks
    volumes: [agent-2:/data]

  omega:
    image: ${OMEGA_IMAGE:-omega}
    profiles: [client]
    environment: {OMEGA_CONFIG: /data/client.toml}
    volumes: [client:/data]

volumes: {member-1: {}, member-2: {}, member-3: {}, agent-1: {}, agent-2: {}, client: {}}
