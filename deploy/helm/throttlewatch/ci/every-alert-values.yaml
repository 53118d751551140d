clusterName: production
alerting:
  scope: workload
  oomKill: {enabled: true}
  memoryNearLimit: {enabled: true, ratio: 0.95}
  memoryHigh: {enabled: true}
  cpuContention: {enabled: true}
  drift: {enabled: true}
prometheusRule:
  enabled: true
