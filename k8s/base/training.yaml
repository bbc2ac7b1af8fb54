apiVersion: batch/v1
kind: CronJob
metadata:
  name: train
spec:
  schedule: 17 3 * * 1
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      podFailurePolicy:
        rules:
          # The new version was held back, and the same data would be held back again.
          - action: FailJob
            onExitCodes:
              operator: In
              values: [3]
      template:
        metadata:
          labels:
            app.kubernetes.io/name: beatenpath
            app.kubernetes.io/component: training
            beatenpath/role: publisher
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile:
              type: RuntimeDefault
          # Prune first, to free space in a full store.
          initContainers:
            - name: prune
              image: beatenpath
              args: [models, prune]
              envFrom: &settings
                - configMapRef:
                    name: store-settings
                - configMapRef:
                    name: training-settings
                - secretRef:
                    name: redis
              resources: &resources
                requests:
                  cpu: "2"
                  memory: 4Gi
                limits:
                  cpu: "4"
                  memory: 8Gi
              securityContext: &confinement
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts: &mounts
                - name: tmp
                  mountPath: /tmp
                - name: models
                  mountPath: /models
                - name: data
                  mountPath: /data
                  readOnly: true
          containers:
            - name: train
              image: beatenpath
              args: [train, /data/$(CITY)/photos.csv, --city, $(CITY)]
              envFrom: *settings
              resources: *resources
              securityContext: *confinement
              volumeMounts: *mounts
          volumes:
            - name: tmp
              emptyDir: {}
            - name: models
              persistentVolumeClaim:
                claimName: models
            - name: data
              persistentVolumeClaim:
                claimName: data
