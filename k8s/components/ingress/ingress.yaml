apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: architect
  namespace: architect
spec:
  tls:
    - hosts: [architect.example.com, hooks.example.com]
      secretName: architect-tls
  rules:
    - host: architect.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: gateway, port: { name: http } }
    # A host of its own, since a tool chooses what a webhook answers, and must not do so on the dashboard's origin.
    - host: hooks.example.com
      http:
        paths:
          - path: /webhook
            pathType: Prefix
            backend:
              service: { name: webhook, port: { name: http } }
