apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - gateway
  - landmarks
  - interests
  - routes
  - redis.yaml
  - volumes.yaml
  - training.yaml
  - console.yaml
  - network.yaml

configMapGenerator:
  - name: store-settings
    literals:
      - BEATENPATH_STORE=/models
  - name: service-settings
    literals:
      - BEATENPATH_HOST=0.0.0.0
      - BEATENPATH_PORT=50051
      - BEATENPATH_METRICS_PORT=9090
      # Enforced by the policies in network.yaml.
      - BEATENPATH_PRIVATE_NETWORK=true
      # The sum of these must be below terminationGracePeriodSeconds.
      - BEATENPATH_DRAIN_S=10
      - BEATENPATH_GRACE_S=30
      - BEATENPATH_MEMORY_MB=768
      # The default is one thread per core of the node, regardless of the pod's CPU request.
      - OPENBLAS_NUM_THREADS=1
  - name: gateway-settings
    literals:
      - BEATENPATH_HEALTH_PORT=50050
      - BEATENPATH_WEB_PORT=8080
      - BEATENPATH_TLS_CERTIFICATE=/tls/tls.crt
      - BEATENPATH_TLS_KEY=/tls/tls.key
      # These services are headless, so each name resolves to all ready replicas.
      - BEATENPATH_LANDMARKS_ADDRESS=dns:///beatenpath-landmarks:50051
      - BEATENPATH_INTERESTS_ADDRESS=dns:///beatenpath-interests:50051
      - BEATENPATH_ROUTES_ADDRESS=dns:///beatenpath-routes:50051
  - name: training-settings
