# Not optional: the base and the browser both use it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: service-defaults.yaml
    target: { kind: Deployment, name: gateway|scheduler|webhook|marketplace|sandbox-runner|browser }
