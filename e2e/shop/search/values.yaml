resources:
  requests: {cpu: 1m}
proxy:
  # The sidecar that ends TLS.
  resources:
    requests:
      cpu: 10m
    limits:
      cpu: 100m
