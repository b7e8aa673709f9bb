# Each organisation runs one of these services, on its own machine. See docs/deployment.md.
#
#   PARTY=/srv/bank NAME=bank OWNER=$(id -u):$(id -g) docker compose -f deploy/compose.yaml up -d site
#
# PARTY is a folder with federation.toml, the certificates, NAME.key, an empty NAME.state and, at a site, the policy
# NAME.toml and the table. Only the state can be written. OWNER owns those files, and should not be root.
name: colonnade

x-party: &party
  image: colonnade
  pull_policy: build
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  user: ${OWNER:?the user and group that own the key, such as 1000:1000}
  # A site that exits because another process has taken its place stands by when it is started again.
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  ulimits:
    core: 0  # A dump would hold the session key.
  volumes:
    - type: bind
      source: ${PARTY:?the folder with the party's files}
      target: /party
      read_only: true
    - type: bind
      source: ${PARTY}/${NAME:?the party's name}.state
      target: /party/${NAME}.state

services:
  coordinator:
    <<: *party
    profiles: [coordinator]
    command: [serve, --federation=federation.toml, "--key=${NAME}.key", "--listen=[::]:7443"]
    ports: ["${PORT:-7443}:7443"]

  site:
    <<: *party
    profiles: [site]
    command: [site, serve, --federation=federation.toml, "--key=${NAME}.key", "--policy=${NAME}.toml"]
