apiVersion: apps/v1
kind: Deployment
metadata:
  name: webhook
  namespace: architect
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: webhook }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: webhook
        architect/uses-database: "true"
    spec:
      containers:
        - name: architect
          image: architect
          args: [serve, webhook]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - { name: ARCHITECT_DATABASE_URL_FILE, value: /run/credentials/database-url }
            - { name: ARCHITECT_MASTER_KEY_FILE, value: /run/credentials/master-key }
            # Nothing that must last is kept there.
            - { name: ARCHITECT_DATA_DIR, value: /tmp/data }
          ports:
            - { name: http, containerPort: 3002 }
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 512Mi }
      volumes:
        - name: credentials
          projected:
            sources:
              - secret: { name: webhook-nats }
              - secret: { name: database }
              - secret: { name: master-key }
---
apiVersion: v1
kind: Service
metadata:
  name: webhook
  namespace: architect
spec:
  selector: { app.kubernetes.io/name: webhook }
  ports:
    - { name: http, port: 3002, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: webhook
  namespace: architect
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: webhook }
