# Chromium, for the `browser` gateway and capability. List this before node-profiles.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [browser.yaml]
components: [../service-defaults]
