apiVersion: v1
kind: Namespace
metadata:
  name: architect
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Pod Security applies to a whole namespace, so the runner's exceptions get one of their own. It holds no secret but
# NATS passwords that start no run. components/node-profiles makes it restricted too.
apiVersion: v1
kind: Namespace
metadata:
  name: architect-sandbox
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: restricted
