# Prometheus without the operator, and no Events.
prometheus:
  scrapeAnnotations:
    enabled: true
prometheusRule:
  enabled: false
events:
  enabled: false
networkPolicy:
  enabled: true
