# Beside kube-prometheus-stack, with a tuned alert.
commonLabels:
  release: kube-prometheus-stack
sample:
  interval: 500ms
  window: 2m30s
alerting:
  threshold: 0.1
  minRate: 0
  for: 0s
  keepFiringFor: 1h
  excludeNamespaces: [batch, "123"]
  hostCgroups: true
  runbookUrl: https://wiki.example/runbooks
prometheus:
  podMonitor:
    enabled: true
    namespace: default
    additionalLabels: {team: platform}
    interval: 15s
    scrapeTimeout: 10s
    relabelings:
      - {action: replace, targetLabel: cluster, replacement: production}
    metricRelabelings:
      - {action: drop, sourceLabels: [__name__], regex: python_.*}
prometheusRule:
  enabled: true
  namespace: default
  additionalLabels: {team: platform}
dashboards:
  namespace: default
  annotations: {grafana_folder: Throttling}
