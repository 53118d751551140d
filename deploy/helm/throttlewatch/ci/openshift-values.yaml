# OpenShift with its user workload monitoring. docs/install.md has the steps.
openshift:
  scc: true
securityContext:
  # The default type, container_t, may not read /var/log/containers.
  seLinuxOptions:
    type: container_logreader_t
prometheus:
  podMonitor:
    enabled: true
prometheusRule:
  enabled: true
  namespaceLabel: exported_namespace
  additionalLabels:
    # The Prometheus that scrapes the pods evaluates the rules, in place of Thanos Ruler.
    openshift.io/prometheus-rule-evaluation-scope: leaf-prometheus
