# Add --file serving/compose.gpu.yaml after serving/compose.yaml.
services:
  densenet:
    build:
      args:
        VARIANT: -gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
