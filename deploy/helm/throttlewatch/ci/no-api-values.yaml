# No API access, no alert, and nothing but the pods.
api:
  enabled: false
serviceAccount:
  create: false
alerting:
  mode: none
prometheus:
  podMonitor:
    enabled: false
prometheusRule:
  enabled: false
dashboards:
  enabled: false
