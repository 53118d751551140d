# docs/configuration.md describes every value.

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}

# This cluster's name, as in Prometheus's `cluster` label. The command in an alert names it, and
# refuses to answer from another cluster. If empty, the `cluster` of the alerts' labels is used.
clusterName: ""

# docs/install.md describes how to build and push the image.
image:
  registry: ""
  repository: throttlewatch
  # If empty, the chart's appVersion is used.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

sample:
  interval: 1s
  window: 5m

metrics:
  # Export only what the alert, report, plan and the Cluster dashboard need: under a third of the series.
  lean: false

labels:
  # Labels of a pod, or else of its namespace, that go on throttlewatch_pod_info and on alerts.
  # With [team], you can route alerts by label_team, and give report and plan --selector team=shop.
  allow: []

alerting:
  # Who delivers PodCPUThrottled: Prometheus (rules), the daemon (push), or nobody (none).
  mode: rules
  # One alert for each pod, or with `workload` one WorkloadCPUThrottled for all replicas.
  scope: pod
  threshold: 0.05
  # The minimum throttling rate, in throttled periods a second. Less raises no alert, so that
  # a nearly idle pod stays quiet even if its ratio is high.
  minRate: 0.3
  for: 10m
  keepFiringFor: 5m
  # How long a pod raises no alert while the API has not delivered its annotations.
  annotationWait: 15m
  # Of the alerts about pods. Those about the exporter itself stay at warning.
  severity: warning
  # Added to every alert, such as {cluster: production}.
  labels: {}
  # Names, or regular expressions that match a whole name, such as ci-.*
  excludeNamespaces: []
  hostCgroups: false
  # Where you publish docs/runbooks. If empty, alerts have no runbook link.
  runbookUrl: ""
  # Optional alerts. They are Prometheus rules, in both the rules and the push mode.
  oomKill:
    enabled: false
  memoryNearLimit:
    enabled: false
    ratio: 0.9
  memoryHigh:
    enabled: false
  cpuContention:
    enabled: false
  drift:
    enabled: false

# For alerting.mode=push.
alertmanager:
  # List every replica. Do not use a load balancer.
  urls: []
  labels: {}
  resendInterval: 1m
  bearerToken:
    secretName: ""
    key: token
  basicAuth:
    username: ""
    secretName: ""
    key: password
  tls:
    secretName: ""
    # If empty, the image's CAs are trusted.
    caItem: ca.crt
    # Set both for a client certificate.
    certItem: ""
    keyItem: ""

api:
  # If false, there is no RBAC, no token and no Events. Names then come from the kubelet's log links.
  enabled: true
events:
  enabled: true
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

# A Role for `top` and `explain`. It gives access to every pod in the release's namespace.
viewer:
  # The Role is also created if subjects are given.
  create: false
  portForward: true
  # Such as {kind: Group, name: sre}.
  subjects: []

web:
  metricsOnly: false
# Serve HTTPS. Probes and monitors then use HTTPS too.
tlsSecret:
  enabled: false
  secretName: ""
  certItem: tls.crt
  keyItem: tls.key
  caItem: ca.crt
  # The name that monitors expect in the certificate. The default is <fullname>.<namespace>.svc.
  serverName: ""

prometheus:
  # Give the monitor and the rules the labels that the cluster's Prometheus selects. Helm then has to
  # list Prometheus objects. auto: on if the chart creates its ClusterRole, and you set no `release` label.
  lookup: auto
  # Enable only one of these three scrape methods.
  podMonitor:
    # auto: on if the cluster has the PodMonitor CRD and no other method is enabled.
    enabled: auto
    namespace: ""
    additionalLabels: {}
    interval: ""
    scrapeTimeout: ""
    tlsConfig: {}
    relabelings: []
    metricRelabelings: []
  # A ServiceMonitor, with a headless Service.
  monitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    interval: ""
    scrapeTimeout: ""
    tlsConfig: {}
    relabelings: []
    metricRelabelings: []
  # prometheus.io/* annotations on the pods.
  scrapeAnnotations:
    enabled: false

prometheusRule:
  # auto: on if the cluster has the PrometheusRule CRD.
  enabled: auto
  namespace: ""
  additionalLabels: {}
  # The label with a pod's namespace, in rules and dashboards. OpenShift's user workload monitoring renames it.
  namespaceLabel: namespace

openshift:
  # A SecurityContextConstraints object for the pods. docs/install.md has the steps.
  scc: false

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  namespace: ""
  label: grafana_dashboard
  labelValue: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # If empty, any peer can connect, but only to the metrics port.
  ingress: []
  # If empty, egress is not restricted.
  egress: []

hostPaths:
  cgroup: /sys/fs/cgroup
  containerLogs: /var/log/containers
  # auto: on for Kubernetes 1.31 and later.
  recursiveReadOnly: auto

extraArgs: []
env: {}

# No CPU limit: a throttled sampler would be late exactly when it matters.
# 110 pods take about 90Mi, with the kernel's memory for open files, and 160Mi under heavy churn.
resources:
  requests:
    cpu: 25m
    memory: 128Mi
  limits:
    memory: 256Mi

securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# The daemon has five minutes to start, because Python's imports are slow on a crowded node.
startupProbe:
  periodSeconds: 3
  timeoutSeconds: 5
  failureThreshold: 100
livenessProbe:
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 4
readinessProbe:
  periodSeconds: 15
  timeoutSeconds: 10
  failureThreshold: 3

terminationGracePeriodSeconds: 30
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
# Keep off Fargate and virtual-kubelet nodes, in addition to `affinity`.
excludeVirtualNodes: true
priorityClassName: ""
podAnnotations: {}
podLabels: {}
daemonsetAnnotations: {}
