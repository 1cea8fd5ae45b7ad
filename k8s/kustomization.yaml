# Architect for a team. See docs/deployment.md.
#   k8s/create-secrets
#   kubectl apply -k k8s
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [base]

components:
  # Leave this out to use a PostgreSQL server of your own.
  - components/postgres
  # - components/browser
  # - components/ingress
  # - components/node-profiles

# Build these, push them, and add each one's newName.
images:
  - { name: architect, newTag: local }
  - { name: architect-runner, newTag: local }
  - { name: architect-browser, newTag: local }

# Settings of the gateway, the scheduler, the webhook service and the marketplace.
configMapGenerator:
  - name: settings
    namespace: architect
    behavior: merge
    literals:
      - ARCHITECT_PUBLIC_URL=http://localhost:3001
      - ARCHITECT_WEBHOOK_URL=http://localhost:3002
