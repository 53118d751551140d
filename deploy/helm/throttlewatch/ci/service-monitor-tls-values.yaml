# HTTPS, metrics and health only, and a NetworkPolicy in both directions.
prometheus:
  monitor:
    enabled: true
web:
  metricsOnly: true
tlsSecret:
  enabled: true
  secretName: throttlewatch-tls
networkPolicy:
  enabled: true
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 19847
  egress:
    - ports:
        - port: 443
        - port: 6443
