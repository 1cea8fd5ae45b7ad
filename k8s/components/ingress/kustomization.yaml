# An example. Put in your own host names, and the same ones in ARCHITECT_PUBLIC_URL and ARCHITECT_WEBHOOK_URL.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [ingress.yaml]
