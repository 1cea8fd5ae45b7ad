apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandbox-runner
  namespace: architect-sandbox
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: sandbox-runner }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sandbox-runner
    spec:
      containers:
        - name: architect
          image: architect-runner
          # The only two exceptions to the restricted level. components/node-profiles removes both.
          securityContext:
            # The runtime's default profile refuses new namespaces, mount and pivot_root, which make a jail.
            seccompProfile: { type: Unconfined }
            # Its default AppArmor profile refuses mount.
            appArmorProfile: { type: Unconfined }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: workspace, mountPath: /workspace }
      volumes:
        - name: credentials
          secret: { secretName: runner-nats }
        # Each pod has its own, which ends with it. For files that last, use a ReadWriteMany claim.
        - name: workspace
          emptyDir: { sizeLimit: 1Gi }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: sandbox-runner
  namespace: architect-sandbox
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: sandbox-runner }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 90 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sandbox-runner
  namespace: architect-sandbox
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: sandbox-runner }
