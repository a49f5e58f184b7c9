# From the top of the repository:
#   EXPORT=$PWD/models/photos docker compose --file serving/compose.yaml up --build
services:
  densenet:
    build: ..
    volumes:
      # Mounted, so that a new version is picked up without a restart.
      - type: bind
        source: ${EXPORT:?Set EXPORT to the absolute path of an export folder}
        target: /models/densenet
        read_only: true
    ports:
      - ${REST_HOST:-127.0.0.1}:8501:8501
      # Whoever reaches the gRPC port can also replace the server's model config.
      - 127.0.0.1:8500:8500
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
