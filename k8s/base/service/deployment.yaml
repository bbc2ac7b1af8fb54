apiVersion: apps/v1
kind: Deployment
metadata:
  name: beatenpath
  labels:
    app.kubernetes.io/name: beatenpath
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: beatenpath
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  # Cluster DNS may cache a record for 30 s. Keep each old pod until its replacement resolves.
  minReadySeconds: 35
  template:
    metadata:
      labels:
        app.kubernetes.io/name: beatenpath
        beatenpath/role: internal
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      # Service links are variables such as BEATENPATH_PORT, which would be read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: beatenpath
      containers:
        - name: service
          image: beatenpath
          envFrom:
            - configMapRef:
                name: store-settings
            - configMapRef:
                name: service-settings
            - secretRef:
                name: redis
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9090
          # The port opens once the first cities are loaded.
          startupProbe:
            grpc:
              port: 50051
              service: liveness
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc:
              port: 50051
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            grpc:
              port: 50051
              service: liveness
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              cpu: "2"
              memory: 2Gi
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
              readOnly: true
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
        - name: models
          persistentVolumeClaim:
            claimName: models
