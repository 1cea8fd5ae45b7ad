apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespaces.yaml
  - network-policies.yaml
  - nats
  - gateway.yaml
  - scheduler.yaml
  - webhook.yaml
  - marketplace.yaml
  - sandbox-runner.yaml

components: [../components/service-defaults]

configMapGenerator:
  - name: settings
    namespace: architect
    literals:
      - ARCHITECT_OWN_SERVICES=gateway.architect.svc:3001,webhook.architect.svc:3002
