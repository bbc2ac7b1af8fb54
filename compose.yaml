# A local deployment, with a simulated city called "demo": docker compose up --build
name: beatenpath

x-container: &container
  image: beatenpath:local
  pull_policy: never
  read_only: true
  tmpfs: ["/tmp"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  BEATENPATH_HOST: 0.0.0.0
  BEATENPATH_PORT: "50051"
  BEATENPATH_STORE: /models
  BEATENPATH_REDIS: redis://redis:6379/0

x-internal: &internal
  <<: *container
  environment:
    <<: *settings
    BEATENPATH_PRIVATE_NETWORK: "true"
  volumes: ["models:/models:ro"]
  depends_on:
    train:
      condition: service_completed_successfully

services:
  simulate:
    <<: *container
    build:
      context: .
      args:
        WITH_PHOTOS: ${WITH_PHOTOS:-}
    command: [simulate, --photos, "20000", --output, /data/demo.csv, --force]
    volumes: ["data:/data"]

  train:
    <<: *container
    command: [train, /data/demo.csv, --city, demo]
    environment: *settings
    volumes: ["data:/data:ro", "models:/models"]
    depends_on:
      simulate:
        condition: service_completed_successfully
      redis:
        condition: service_started

  gateway:
    <<: *container
    command: [serve, gateway]
    environment:
      <<: *settings
      BEATENPATH_LANDMARKS_ADDRESS: dns:///landmarks:50051
      BEATENPATH_INTERESTS_ADDRESS: dns:///interests:50051
      BEATENPATH_ROUTES_ADDRESS: dns:///routes:50051
      BEATENPATH_PHOTOS_ADDRESS: dns:///photos:50051
      BEATENPATH_WEB_PORT: "8080"
      BEATENPATH_REFLECTION: "true"
      # Safe only while the ports below are published on loopback. The web port then accepts only
      # localhost and IP addresses as Host: list any other origin in BEATENPATH_WEB_ORIGINS.
      BEATENPATH_TLS_HANDLED_ELSEWHERE: "true"
      BEATENPATH_AUTH_HANDLED_ELSEWHERE: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    depends_on: [landmarks, interests, routes, photos]

  landmarks:
    <<: *internal
    command: [serve, landmarks]

  interests:
    <<: *internal
    command: [serve, interests]

  routes:
    <<: *internal
    command: [serve, routes]

  photos:
    <<: *internal
    command: [serve, photos]

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, ""]

volumes:
  data:
  models:
