# Deny all traffic except DNS and what the other policies allow. Kubelet probes are exempt.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    # To any address, since a node-local DNS cache is not a pod.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: redis}
      ports:
        - port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {beatenpath/role: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 50051
        - port: 8080
  egress:
    - to:
        - podSelector:
            matchLabels: {beatenpath/role: internal}
      ports:
        - port: 50051
    # The identity provider's JWKS endpoint.
    - ports:
        - port: 443
---
# The internal services check no credentials.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: internal
spec:
  podSelector:
    matchLabels: {beatenpath/role: internal}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {beatenpath/role: gateway}
      ports:
        - port: 50051
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: beatenpath}
      ports:
        - port: 6379
---
# Prometheus, and an OpenTelemetry collector.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: beatenpath}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 9090
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 4317
