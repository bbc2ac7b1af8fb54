apiVersion: apps/v1
kind: Deployment
metadata:
  name: beatenpath
spec:
  template:
    metadata:
      labels:
        beatenpath/role: gateway
    spec:
      containers:
        - name: service
          args: [serve, gateway]
          envFrom:
            - configMapRef:
                name: service-settings
            - configMapRef:
                name: gateway-settings
            - secretRef:
                name: redis
            - secretRef:
                name: service-keys
                optional: true
          ports:
            - name: health
              containerPort: 50050
            - name: web
              containerPort: 8080
          # The kubelet's gRPC probes do not support TLS, so they use a separate port.
          startupProbe:
            grpc:
              port: 50050
          readinessProbe:
            grpc:
              port: 50050
          livenessProbe:
            grpc:
              port: 50050
          resources:
            requests:
              memory: 512Mi
            limits:
              memory: 1536Mi
          volumeMounts:
            - mountPath: /models
              $patch: delete
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: models
          $patch: delete
        - name: tls
          secret:
            secretName: gateway-tls
