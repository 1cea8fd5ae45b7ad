apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: architect
resources:
  - ../../../deploy/nats
  - nats.yaml
