# One PostgreSQL server, with no standby and no backups.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [postgres.yaml]
