# What the pods of all Architect's services have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: { architect/uses-bus: "true" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the pause before SIGTERM and the 30 seconds in which a service finishes its runs.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: architect
          env:
            - { name: ARCHITECT_LOG_FORMAT, value: json }
            - { name: ARCHITECT_NATS_URL_FILE, value: /run/credentials/nats-url }
          ports:
            - { name: ops, containerPort: 9464 }
          # Allows five minutes for migrations.
          startupProbe:
            httpGet: { path: /live, port: ops }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /live, port: ops }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: ops }
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: credentials, mountPath: /run/credentials, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 1Gi } }
