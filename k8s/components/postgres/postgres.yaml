apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  namespace: architect
spec:
  serviceName: postgres
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: postgres }
  template:
    metadata:
      labels: { app.kubernetes.io/name: postgres }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's postgres user.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: postgres:17-bookworm
          env:
            - { name: POSTGRES_USER, value: architect }
            - { name: POSTGRES_PASSWORD_FILE, value: /run/credentials/password }
            # Below the mount, since PostgreSQL must own its folder and find it empty.
            - { name: PGDATA, value: /var/lib/postgresql/data/cluster }
          ports:
            - { name: client, containerPort: 5432 }
          # Over TCP, which is closed while the database is first made. No liveness probe: it could cut a recovery short.
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=architect]
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: credentials, mountPath: /run/credentials, readOnly: true }
            - { name: sockets, mountPath: /run/postgresql }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: credentials, secret: { secretName: postgres } }
        - { name: sockets, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
  namespace: architect
spec:
  selector: { app.kubernetes.io/name: postgres }
  ports:
    - { name: client, port: 5432, targetPort: client }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
  namespace: architect
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: postgres }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { architect/uses-database: "true" }
      ports: [{ port: 5432 }]
