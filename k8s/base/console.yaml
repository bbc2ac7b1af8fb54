# An idle pod for `kubectl cp` of training data, and for running `beatenpath models` with `kubectl exec`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: beatenpath
        app.kubernetes.io/component: console
        beatenpath/role: publisher
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # As process 1, sleep ignores SIGTERM.
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: console
          image: beatenpath
          command: [sleep, infinity]
          envFrom:
            - configMapRef:
                name: store-settings
            - secretRef:
                name: redis
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              cpu: "2"
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: models
              mountPath: /models
            - name: data
              mountPath: /data
      volumes:
        - name: tmp
          emptyDir: {}
        - name: models
          persistentVolumeClaim:
            claimName: models
        - name: data
          persistentVolumeClaim:
            claimName: data
