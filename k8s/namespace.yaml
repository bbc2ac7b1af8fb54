apiVersion: v1
kind: Namespace
metadata:
  name: beatenpath
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # Enforcement applies only to pods. This warns as soon as a Deployment is applied.
    pod-security.kubernetes.io/warn: restricted
