apiVersion: apps/v1
kind: Deployment
metadata:
  name: nats
spec:
  replicas: 1
  # Two servers that are no cluster would each have some of the services.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: nats
          image: nats:2.12-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          ports:
            - { name: client, containerPort: 4222 }
          readinessProbe:
            exec: &health
              command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            exec: *health
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/nats, readOnly: true }
      volumes:
        - name: configuration
          projected:
            sources:
              - configMap: { name: nats }
              - secret:
                  name: nats-passwords
                  items: [{ key: passwords.conf, path: credentials/passwords.conf }]
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: { app.kubernetes.io/name: nats }
  ports:
    - { name: client, port: 4222, targetPort: client }
