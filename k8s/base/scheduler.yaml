apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
  namespace: architect
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: scheduler }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scheduler
        architect/uses-database: "true"
    spec:
      containers:
        - name: architect
          image: architect
          args: [serve, scheduler]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - { name: ARCHITECT_DATABASE_URL_FILE, value: /run/credentials/database-url }
            # Nothing that must last is kept there.
            - { name: ARCHITECT_DATA_DIR, value: /tmp/data }
          resources:
            requests: { cpu: 25m, memory: 64Mi }
            limits: { cpu: 500m, memory: 256Mi }
      volumes:
        - name: credentials
          projected:
            sources:
              - secret: { name: scheduler-nats }
              - secret: { name: database }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scheduler
  namespace: architect
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: scheduler }
