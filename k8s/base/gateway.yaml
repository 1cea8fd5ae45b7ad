apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: architect
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: gateway }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gateway
        architect/uses-database: "true"
        architect/uses-https: "true"
    spec:
      containers:
        - name: architect
          image: architect
          args: [serve, gateway]
          envFrom:
            - configMapRef: { name: settings }
            # For settings such as ARCHITECT_OIDC_CLIENT_SECRET.
            - secretRef: { name: gateway-settings, optional: true }
          env:
            - { name: ARCHITECT_DATABASE_URL_FILE, value: /run/credentials/database-url }
            - { name: ARCHITECT_MASTER_KEY_FILE, value: /run/credentials/master-key }
            # Nothing that must last is kept there.
            - { name: ARCHITECT_DATA_DIR, value: /tmp/data }
          ports:
            - { name: http, containerPort: 3001 }
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
      volumes:
        - name: credentials
          projected:
            sources:
              - secret: { name: gateway-nats }
              - secret: { name: database }
              - secret: { name: master-key }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: architect
spec:
  selector: { app.kubernetes.io/name: gateway }
  ports:
    - { name: http, port: 3001, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: architect
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: gateway }
