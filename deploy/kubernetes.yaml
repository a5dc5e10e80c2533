# Replicas and a nightly retrain, on your own PostgreSQL and S3. docs/scaling.md says how to build the
# image, and what goes in the Secret named fmrec.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fmrec
spec:
  replicas: 2
  selector:
    matchLabels: {app: fmrec}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: fmrec}
    spec:
      # Or Kubernetes would set FMREC_PORT to the Service's URL, which is no port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: fmrec:0.2.0
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: fmrec}
          ports:
            - {name: http, containerPort: 8000}
          # The port answers once the model is downloaded and verified.
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/fmrec/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: fmrec
spec:
  selector: {app: fmrec}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fmrec
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: fmrec}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fmrec-retrain
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A refused model would only be refused again.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: retrain
              image: fmrec:0.2.0
              args: [retrain]
              envFrom:
                - secretRef: {name: fmrec}
              # The number of threads follows the CPU limit.
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2"}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: cache, mountPath: /var/lib/fmrec/data}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: cache, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
