apiVersion: apps/v1
kind: Deployment
metadata:
  name: marketplace
  namespace: architect
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: marketplace }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: marketplace
        architect/uses-https: "true"
    spec:
      containers:
        - name: architect
          image: architect
          args: [serve, marketplace]
          envFrom:
            - configMapRef: { name: settings }
          resources:
            requests: { cpu: 25m, memory: 64Mi }
            limits: { cpu: 500m, memory: 256Mi }
      volumes:
        - name: credentials
          projected:
            sources:
              - secret: { name: marketplace-nats }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: marketplace
  namespace: architect
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: marketplace }
