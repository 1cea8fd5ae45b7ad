# Confines the runner and the browser with deploy/profiles, and so brings them to the restricted level.
# Every node that takes them needs the profiles first. docs/deployment.md says how to install them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Namespace, name: architect-sandbox }
    patch: |
      - { op: replace, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: restricted }
  - target: { kind: Deployment, namespace: architect-sandbox }
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/securityContext/seccompProfile
        value: { type: Localhost, localhostProfile: architect-sandbox.json }
      # On nodes without AppArmor, make this `op: remove`, with no value.
      - op: replace
        path: /spec/template/spec/containers/0/securityContext/appArmorProfile
        value: { type: Localhost, localhostProfile: architect-sandbox }
