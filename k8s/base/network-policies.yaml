# In both namespaces, nothing goes in or out but name lookups, scrapes, and what the later policies allow.
apiVersion: v1
kind: List
items:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: default-deny, namespace: architect }
    spec: &default-deny
      podSelector: {}
      policyTypes: [Ingress, Egress]
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: default-deny, namespace: architect-sandbox }
    spec: *default-deny

  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: services, namespace: architect }
    spec: &services
      podSelector:
        matchLabels: { architect/uses-bus: "true" }
      policyTypes: [Ingress, Egress]
      ingress:
        - from:
            - namespaceSelector:
                matchLabels: { architect/metrics: "true" }
          ports: [{ port: 9464 }]
      egress:
        # To any address, since clusters keep their name servers in different places.
        - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
        - to:
            - namespaceSelector:
                matchLabels: { kubernetes.io/metadata.name: architect }
              podSelector:
                matchLabels: { app.kubernetes.io/name: nats }
          ports: [{ port: 4222 }]
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: services, namespace: architect-sandbox }
    spec: *services

  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: nats, namespace: architect }
    spec:
      podSelector:
        matchLabels: { app.kubernetes.io/name: nats }
      policyTypes: [Ingress]
      ingress:
        - from:
            - namespaceSelector:
                matchExpressions:
                  - { key: kubernetes.io/metadata.name, operator: In, values: [architect, architect-sandbox] }
              podSelector:
                matchLabels: { architect/uses-bus: "true" }
          ports: [{ port: 4222 }]

  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: from-ingress, namespace: architect }
    spec:
      podSelector:
        matchExpressions:
          - { key: app.kubernetes.io/name, operator: In, values: [gateway, webhook] }
      policyTypes: [Ingress]
      ingress:
        - from:
            - namespaceSelector:
                matchLabels: { architect/ingress: "true" }
          ports: [{ port: 3001 }, { port: 3002 }]

  # To any address, since the database may be outside the cluster.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: to-database, namespace: architect }
    spec:
      podSelector:
        matchLabels: { architect/uses-database: "true" }
      policyTypes: [Egress]
      egress:
        - ports: [{ port: 5432 }]

  # For the npm registry, the OIDC provider and marketplaces.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: to-https, namespace: architect }
    spec:
      podSelector:
        matchLabels: { architect/uses-https: "true" }
      policyTypes: [Egress]
      egress:
        - ports: [{ port: 443 }]

  # The runner checks each tool's grants. This keeps even the runner itself from private and link-local addresses.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: to-internet, namespace: architect-sandbox }
    spec:
      podSelector: {}
      policyTypes: [Egress]
      egress:
        - to:
            - ipBlock:
                cidr: 0.0.0.0/0
                except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
            - ipBlock: { cidr: "2000::/3" }
