# Runs the model on an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  emocause:
    image: emocause:cuda
    build:
      args:
        CUDA: "true"
    # BUNDLE names another folder in models/.
    command: [serve, --http, "0.0.0.0:9464", --device, cuda, --model, "models/${BUNDLE:-mutec-e2e}"]
    working_dir: /
    volumes: ["../models:/models:ro"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
