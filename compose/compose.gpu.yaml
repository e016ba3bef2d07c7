# Runs the model on an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  emocause:
    image: emocause:cuda
    build:
      args:
        CUDA: "true"
    command: [serve, --http, "0.0.0.0:9464", --device, cuda]
    environment:
      # BUNDLE names a folder in models/. Without it, the built-in model runs.
      EMOCAUSE_MODEL: ${BUNDLE:+/models/$BUNDLE}
    volumes: ["../models:/models:ro"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
