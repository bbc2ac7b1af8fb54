apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: beatenpath
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: beatenpath
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 80
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: beatenpath
spec:
  maxUnavailable: 1
  # No pod is ready while the store is empty, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: beatenpath
