apiVersion: apps/v1
kind: Deployment
metadata:
  name: browser
  namespace: architect-sandbox
spec:
  # Sessions live in the one process, so there must never be two.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: browser }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: browser
    spec:
      securityContext:
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: architect
          image: architect-browser
          # Chromium's own sandbox is made of namespaces, so it has the runner's two exceptions.
          securityContext:
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: files, mountPath: /browser }
      volumes:
        - name: credentials
          secret: { secretName: browser-nats }
        - name: files
          persistentVolumeClaim: { claimName: browser }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: browser
  namespace: architect-sandbox
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }
