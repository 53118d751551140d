# Every public name that has been released. Add to it with a release; never remove from it.

# The chart's rules.
alerts:
  PodCPUContention:
    annotations: [description, runbook_url, summary]
    labels: [cluster, namespace, node, pod, severity]
  PodCPUThrottled:
    annotations: [command, description, runbook_url, summary]
    labels: [cluster, namespace, node, pod, severity, workload, workload_kind]
  PodCgroupDrift:
    annotations: [description, runbook_url, summary]
    labels: [cluster, container, namespace, node, pod, setting, severity]
  PodMemoryNearLimit:
    annotations: [description, runbook_url, summary]
    labels: [cluster, container, namespace, node, pod, severity]
  PodMemoryThrottled:
    annotations: [description, runbook_url, summary]
    labels: [cluster, container, namespace, node, pod, severity]
  PodOOMKilled:
    annotations: [description, runbook_url, summary]
    labels: [cluster, namespace, node, pod, severity]
  ThrottlewatchAPIUnreachable:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, severity]
  ThrottlewatchAbsent:
    annotations: [description, runbook_url, summary]
    labels: [severity]
  ThrottlewatchAlertsNotDelivered:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, severity]
  ThrottlewatchBlind:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, reason, severity]
  ThrottlewatchDown:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, severity]
  ThrottlewatchFailing:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, loop, node, severity]
  ThrottlewatchRestarting:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, severity]
  ThrottlewatchStale:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, loop, node, severity]
  WorkloadCPUThrottled:
    annotations: [command, description, runbook_url, summary]
    labels: [cluster, namespace, severity, workload, workload_kind]

audit_checks: [admission-refused, drain-deadlock, limit-below-demand, limit-without-request, no-prestop,
  no-readiness-probe, no-requests, pdb-blocks-eviction, pod-pending, prestop-exceeds-grace, prestop-needs-shell,
  priority-class-missing, priority-unfenced, request-fits-no-node, shell-swallows-sigterm, spread-counts-old-pods,
  spread-skewed, surge-blocked, topology-label-missing]

# Values that the schema allows beyond those in values.yaml.
chart_also_accepts:
- {alerting.mode: none}
- alerting.mode: push
  alertmanager.urls: ['http://alertmanager:9093']
- enabled: true
  global: {}
- {livenessProbe.initialDelaySeconds: 1, livenessProbe.successThreshold: 1, readinessProbe.initialDelaySeconds: 1,
  readinessProbe.successThreshold: 1, startupProbe.initialDelaySeconds: 1, startupProbe.successThreshold: 1}
- {hostPaths.recursiveReadOnly: false, prometheus.podMonitor.enabled: false, prometheusRule.enabled: false}
- {updateStrategy.type: OnDelete}
- {alerting.scope: workload}
- alerting.excludeNamespaces: [ci-.*]
  alerting.runbookUrl: ''
- {prometheusRule.namespaceLabel: exported_namespace}

# With the released defaults, which must stay valid but need not stay the defaults.
chart_values:
  affinity: {}
  alerting.annotationWait: 15m
  alerting.cpuContention.enabled: false
  alerting.drift.enabled: false
  alerting.excludeNamespaces: []
  alerting.for: 10m
  alerting.hostCgroups: false
  alerting.keepFiringFor: 5m
  alerting.labels: {}
  alerting.memoryHigh.enabled: false
  alerting.memoryNearLimit.enabled: false
  alerting.memoryNearLimit.ratio: 0.9
  alerting.minRate: 0.3
  alerting.mode: rules
  alerting.oomKill.enabled: false
  alerting.runbookUrl: docs/runbooks
  alerting.scope: pod
  alerting.severity: warning
  alerting.threshold: 0.05
  alertmanager.basicAuth.key: password
  alertmanager.basicAuth.secretName: ''
  alertmanager.basicAuth.username: ''
  alertmanager.bearerToken.key: token
  alertmanager.bearerToken.secretName: ''
  alertmanager.labels: {}
  alertmanager.resendInterval: 1m
  alertmanager.tls.caItem: ca.crt
  alertmanager.tls.certItem: ''
  alertmanager.tls.keyItem: ''
  alertmanager.tls.secretName: ''
  alertmanager.urls: []
  api.enabled: true
  clusterName: ''
  commonLabels: {}
  containerSecurityContext.allowPrivilegeEscalation: false
  containerSecurityContext.capabilities.drop: [ALL]
  containerSecurityContext.readOnlyRootFilesystem: true
  daemonsetAnnotations: {}
  dashboards.annotations: {}
  dashboards.enabled: true
  dashboards.label: grafana_dashboard
  dashboards.labelValue: '1'
  dashboards.namespace: ''
  env: {}
  events.enabled: true
  excludeVirtualNodes: true
  extraArgs: []
  fullnameOverride: ''
  hostPaths.cgroup: /sys/fs/cgroup
  hostPaths.containerLogs: /var/log/containers
  hostPaths.recursiveReadOnly: auto
  image.digest: ''
  image.pullPolicy: IfNotPresent
  image.registry: ''
  image.repository: throttlewatch
  image.tag: ''
  imagePullSecrets: []
  livenessProbe.failureThreshold: 4
  livenessProbe.periodSeconds: 30
  livenessProbe.timeoutSeconds: 10
  metrics.lean: false
  nameOverride: ''
  namespaceOverride: ''
  networkPolicy.egress: []
  networkPolicy.enabled: false
  networkPolicy.ingress: []
  nodeSelector: {kubernetes.io/os: linux}
  openshift.scc: false
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ''
  prometheus.monitor.additionalLabels: {}
  prometheus.monitor.enabled: false
  prometheus.monitor.interval: ''
  prometheus.monitor.metricRelabelings: []
  prometheus.monitor.namespace: ''
  prometheus.monitor.relabelings: []
  prometheus.monitor.scrapeTimeout: ''
  prometheus.monitor.tlsConfig: {}
  prometheus.podMonitor.additionalLabels: {}
  prometheus.podMonitor.enabled: auto
  prometheus.podMonitor.interval: ''
  prometheus.podMonitor.metricRelabelings: []
  prometheus.podMonitor.namespace: ''
  prometheus.podMonitor.relabelings: []
  prometheus.podMonitor.scrapeTimeout: ''
  prometheus.podMonitor.tlsConfig: {}
  prometheus.scrapeAnnotations.enabled: false
  prometheusRule.additionalLabels: {}
  prometheusRule.enabled: auto
  prometheusRule.namespace: ''
  prometheusRule.namespaceLabel: namespace
  rbac.create: true
  readinessProbe.failureThreshold: 3
  readinessProbe.periodSeconds: 15
  readinessProbe.timeoutSeconds: 10
  resources.limits.memory: 192Mi
  resources.requests.cpu: 25m
  resources.requests.memory: 96Mi
  sample.interval: 1s
  sample.window: 5m
  securityContext.fsGroup: 65534
  securityContext.runAsGroup: 65534
  securityContext.runAsNonRoot: true
  securityContext.runAsUser: 65534
  securityContext.seccompProfile.type: RuntimeDefault
  serviceAccount.annotations: {}
  serviceAccount.create: true
  serviceAccount.name: ''
  startupProbe.failureThreshold: 100
  startupProbe.periodSeconds: 3
  startupProbe.timeoutSeconds: 5
  terminationGracePeriodSeconds: 30
  tlsSecret.caItem: ca.crt
  tlsSecret.certItem: tls.crt
  tlsSecret.enabled: false
  tlsSecret.keyItem: tls.key
  tlsSecret.secretName: ''
  tlsSecret.serverName: ''
  tolerations:
  - {operator: Exists}
  updateStrategy.rollingUpdate.maxUnavailable: 10%
  updateStrategy.type: RollingUpdate
  viewer.create: false
  viewer.portForward: true
  viewer.subjects: []
  web.metricsOnly: false

commands:
  throttlewatch:
    --help: {flag: true, short: [-h]}
    --version: {flag: true}
  throttlewatch audit:
    --advised: {flag: true}
    --all-namespaces: {flag: true, short: [-A]}
    --allow-remote: {flag: true}
    --bearer-token-command: {}
    --bearer-token-file: {}
    --cert-file: {}
    --cluster: {}
    --cluster-label: {}
    --context: {}
    --daemon-namespace: {env: [THROTTLEWATCH_DAEMON_NAMESPACE]}
    --exclude: {repeatable: true}
    --fail-on: {choices: [error, info, never, warning]}
    --fail-on-unchecked: {choices: [any, never, unreadable]}
    --filename: {repeatable: true, short: [-f]}
    --header: {repeatable: true}
    --header-file: {}
    --helm-arg: {repeatable: true}
    --help: {flag: true, short: [-h]}
    --ignore: {repeatable: true}
    --key-file: {}
    --kubeconfig: {}
    --kustomize-arg: {repeatable: true}
    --namespace: {short: [-n]}
    --output: {choices: [json, sarif, text], short: [-o]}
    --password-file: {}
    --prometheus: {}
    --prometheus-ca-file: {}
    --prometheus-service: {}
    --prometheus-timeout: {}
    --proxy-url: {}
    --since: {}
    --username: {}
    --values: {repeatable: true}
  throttlewatch completion:
    --help: {flag: true, short: [-h]}
    argument 1: {choices: [bash, fish, zsh]}
  throttlewatch demo:
    --duration: {}
    --help: {flag: true, short: [-h]}
    --web.listen-address: {env: [THROTTLEWATCH_WEB_LISTEN_ADDRESS]}
  throttlewatch explain:
    --at: {}
    --bearer-token-command: {}
    --bearer-token-file: {}
    --ca-file: {}
    --cert-file: {}
    --cluster: {}
    --cluster-label: {}
    --context: {}
    --daemon-namespace: {env: [THROTTLEWATCH_DAEMON_NAMESPACE]}
    --duration: {}
    --header: {repeatable: true}
    --header-file: {}
    --help: {flag: true, short: [-h]}
    --key-file: {}
    --kubeconfig: {}
    --local: {flag: true}
    --namespace: {short: [-n]}
    --output: {choices: [json, text], short: [-o]}
    --password-file: {}
    --path.cgroup: {}
    --path.container-logs: {}
    --path.node: {}
    --path.pods: {}
    --prometheus: {}
    --prometheus-ca-file: {}
    --prometheus-service: {}
    --prometheus-timeout: {}
    --proxy-url: {}
    --recording: {}
    --since: {}
    --timeout: {}
    --url: {}
    --username: {}
    argument 1: {}
  throttlewatch plan:
    --allow-remote: {flag: true}
    --bearer-token-command: {}
    --bearer-token-file: {}
    --ca-file: {}
    --cert-file: {}
    --chart: {}
    --cluster: {}
    --cluster-label: {}
    --context: {}
    --downsize: {flag: true}
    --filename: {repeatable: true, short: [-f]}
    --header: {repeatable: true}
    --header-file: {}
    --helm-arg: {repeatable: true}
    --help: {flag: true, short: [-h]}
    --key-file: {}
    --kubeconfig: {}
    --kustomize-arg: {repeatable: true}
    --limits: {choices: [keep, remove, require]}
    --namespace: {repeatable: true, short: [-n]}
    --output: {choices: [diff, json, kustomize, markdown, table], short: [-o]}
    --password-file: {}
    --prometheus: {}
    --prometheus-ca-file: {}
    --prometheus-service: {}
    --prometheus-timeout: {}
    --proxy-url: {}
    --release: {}
    --since: {}
    --threshold: {}
    --timeout: {}
    --username: {}
    --values: {repeatable: true}
    --write: {flag: true}
  throttlewatch record:
    --alert.min-rate: {env: [THROTTLEWATCH_ALERT_MIN_RATE]}
    --alert.threshold: {env: [THROTTLEWATCH_ALERT_THRESHOLD]}
    --api: {env: [THROTTLEWATCH_API], flag: true}
    --duration: {}
    --force: {flag: true}
    --help: {flag: true, short: [-h]}
    --host-cgroups: {choices: [always, auto, never], env: [THROTTLEWATCH_HOST_CGROUPS]}
    --kubeconfig: {env: [THROTTLEWATCH_KUBECONFIG]}
    --no-api: {env: [THROTTLEWATCH_API], flag: true}
    --node-name: {env: [THROTTLEWATCH_NODE_NAME]}
    --path.cgroup: {env: [THROTTLEWATCH_PATH_CGROUP]}
    --path.container-logs: {env: [THROTTLEWATCH_PATH_CONTAINER_LOGS]}
    --path.node: {env: [THROTTLEWATCH_PATH_NODE]}
    --path.pods: {env: [THROTTLEWATCH_PATH_PODS]}
    --sample.interval: {env: [THROTTLEWATCH_SAMPLE_INTERVAL]}
    --sample.slow-interval: {env: [THROTTLEWATCH_SAMPLE_SLOW_INTERVAL]}
    --sample.window: {env: [THROTTLEWATCH_SAMPLE_WINDOW]}
    --trace.budget: {env: [THROTTLEWATCH_TRACE_BUDGET]}
    argument 1: {}
  throttlewatch report:
    --bearer-token-command: {}
    --bearer-token-file: {}
    --ca-file: {}
    --cert-file: {}
    --cluster: {}
    --cluster-label: {}
    --context: {}
    --header: {repeatable: true}
    --header-file: {}
    --help: {flag: true, short: [-h]}
    --key-file: {}
    --kubeconfig: {}
    --namespace: {repeatable: true, short: [-n]}
    --output: {choices: [csv, json, markdown, table], short: [-o]}
    --password-file: {}
    --prometheus: {}
    --prometheus-ca-file: {}
    --prometheus-service: {}
    --prometheus-timeout: {}
    --proxy-url: {}
    --since: {}
    --sort: {choices: [delay, time]}
    --source: {choices: [auto, cadvisor, daemon]}
    --step: {}
    --threshold: {}
    --timeout: {}
    --username: {}
  throttlewatch serve:
    --alert.annotation-wait: {env: [THROTTLEWATCH_ALERT_ANNOTATION_WAIT]}
    --alert.exclude-namespace: {env: [THROTTLEWATCH_ALERT_EXCLUDE_NAMESPACE], repeatable: true}
    --alert.for: {env: [THROTTLEWATCH_ALERT_FOR]}
    --alert.host-cgroups: {env: [THROTTLEWATCH_ALERT_HOST_CGROUPS], flag: true}
    --alert.keep-firing-for: {env: [THROTTLEWATCH_ALERT_KEEP_FIRING_FOR]}
    --alert.min-rate: {env: [THROTTLEWATCH_ALERT_MIN_RATE]}
    --alert.runbook-url: {env: [THROTTLEWATCH_ALERT_RUNBOOK_URL]}
    --alert.severity: {env: [THROTTLEWATCH_ALERT_SEVERITY]}
    --alert.threshold: {env: [THROTTLEWATCH_ALERT_THRESHOLD]}
    --alertmanager.bearer-token-file: {env: [THROTTLEWATCH_ALERTMANAGER_BEARER_TOKEN_FILE]}
    --alertmanager.ca-file: {env: [THROTTLEWATCH_ALERTMANAGER_CA_FILE]}
    --alertmanager.cert-file: {env: [THROTTLEWATCH_ALERTMANAGER_CERT_FILE]}
    --alertmanager.key-file: {env: [THROTTLEWATCH_ALERTMANAGER_KEY_FILE]}
    --alertmanager.label: {env: [THROTTLEWATCH_ALERTMANAGER_LABEL], repeatable: true}
    --alertmanager.password-file: {env: [THROTTLEWATCH_ALERTMANAGER_PASSWORD_FILE]}
    --alertmanager.resend-interval: {env: [THROTTLEWATCH_ALERTMANAGER_RESEND_INTERVAL]}
    --alertmanager.url: {env: [THROTTLEWATCH_ALERTMANAGER_URL], repeatable: true}
    --alertmanager.username: {env: [THROTTLEWATCH_ALERTMANAGER_USERNAME]}
    --api: {env: [THROTTLEWATCH_API], flag: true}
    --cluster-name: {env: [THROTTLEWATCH_CLUSTER_NAME]}
    --events: {env: [THROTTLEWATCH_EVENTS], flag: true}
    --help: {flag: true, short: [-h]}
    --host-cgroups: {choices: [always, auto, never], env: [THROTTLEWATCH_HOST_CGROUPS]}
    --kubeconfig: {env: [THROTTLEWATCH_KUBECONFIG]}
    --log.format: {choices: [console, json], env: [THROTTLEWATCH_LOG_FORMAT]}
    --log.level: {choices: [debug, error, info, warning], env: [THROTTLEWATCH_LOG_LEVEL]}
    --metrics.disable: {choices: [advice, memory, pressure, resources], env: [THROTTLEWATCH_METRICS_DISABLE],
      repeatable: true}
    --metrics.lean: {env: [THROTTLEWATCH_METRICS_LEAN], flag: true}
    --no-api: {env: [THROTTLEWATCH_API], flag: true}
    --no-events: {env: [THROTTLEWATCH_EVENTS], flag: true}
    --node-name: {env: [THROTTLEWATCH_NODE_NAME]}
    --path.cgroup: {env: [THROTTLEWATCH_PATH_CGROUP]}
    --path.container-logs: {env: [THROTTLEWATCH_PATH_CONTAINER_LOGS]}
    --path.node: {env: [THROTTLEWATCH_PATH_NODE]}
    --path.pods: {env: [THROTTLEWATCH_PATH_PODS]}
    --sample.interval: {env: [THROTTLEWATCH_SAMPLE_INTERVAL]}
    --sample.slow-interval: {env: [THROTTLEWATCH_SAMPLE_SLOW_INTERVAL]}
    --sample.window: {env: [THROTTLEWATCH_SAMPLE_WINDOW]}
    --trace.budget: {env: [THROTTLEWATCH_TRACE_BUDGET]}
    --trace.rest: {env: [THROTTLEWATCH_TRACE_REST]}
    --web.listen-address: {env: [THROTTLEWATCH_WEB_LISTEN_ADDRESS]}
    --web.metrics-only: {env: [THROTTLEWATCH_WEB_METRICS_ONLY], flag: true}
    --web.tls-cert-file: {env: [THROTTLEWATCH_WEB_TLS_CERT_FILE]}
    --web.tls-key-file: {env: [THROTTLEWATCH_WEB_TLS_KEY_FILE]}
  throttlewatch top:
    --all-namespaces: {flag: true, short: [-A]}
    --by: {choices: [pod, workload]}
    --ca-file: {}
    --concurrency: {}
    --context: {}
    --daemon-namespace: {env: [THROTTLEWATCH_DAEMON_NAMESPACE]}
    --duration: {}
    --help: {flag: true, short: [-h]}
    --interval: {}
    --kubeconfig: {}
    --local: {flag: true}
    --namespace: {short: [-n]}
    --node: {}
    --once: {flag: true}
    --output: {choices: [json, text], short: [-o]}
    --path.cgroup: {}
    --path.container-logs: {}
    --path.node: {}
    --path.pods: {}
    --selector: {short: [-l]}
    --sort: {choices: [delay, name, ratio, usage]}
    --timeout: {}
    --url: {}

console_scripts: [kubectl-throttlewatch, kubectl_complete-throttlewatch, throttlewatch]

# UIDs, with their variables.
dashboards:
  throttlewatch-cluster: [cluster, datasource, instance, job, namespace, node, threshold, top]
  throttlewatch-health: [cluster, datasource, instance, job, node, top]
  throttlewatch-node: [cluster, datasource, instance, job, node, threshold, top]
  throttlewatch-resources: [cluster, datasource, instance, job, node, top]
  throttlewatch-workload: [cluster, datasource, instance, job, namespace, pod, shown, threshold,
    top, workload]

event_reasons: [CPUThrottled]

# For each route or command, the keys of the object at each jq path.
json:
  /api/v1/pods:
    .: [age_seconds, causes, cluster, cpu, measured_seconds, memory, memory_high_livelock_risk,
      node, pods, problems, threshold, version, window_seconds]
    .causes: [bursty, contention, negligible, pod_quota, saturated, startup]
    .cpu: [allocatable_cores, limits_cores, requests_cores, unrequested_cores]
    .memory: [allocatable_bytes, limits_bytes, requests_bytes, unrequested_bytes]
    .pods[]: &pod [age_seconds, cause, cluster, computed_qos, containers, cpu_contention_share,
      delay_seconds, eviction_exempt, eviction_rank, eviction_ranked_pods, labels, measured_seconds,
      muted, namespace, node, oom_kills, pod, pod_cgroup, priority, problems, qos, significant_throttle_ratio,
      status, threshold, throttle_history, throttle_ratio, time, uid, window_seconds, workload,
      workload_kind, worst_container]
    .pods[].containers[]: &cgroup [advice, cause, delay_seconds, drift, evidence, expected, limit_changed,
      limit_cores, measured_seconds, memory_high_bytes, memory_high_events, memory_limit_bytes,
      memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes, name, noisy_neighbors,
      oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, required_limit_cores,
      restarts, role, started_at, throttle_ratio, throttled_periods, unreadable, usage_cores,
      waiting_share, ways_out]
    .pods[].containers[].advice: &advice [caveats, confidence, limit_above_cores, limit_cores,
      limit_is_upper_bound, next_limit_cores, request_cores]
    .pods[].containers[].drift[]: [actual, expected, setting]
    .pods[].containers[].ways_out[]: &fix [action, fits_on_node, in_place, in_place_restarts,
      limit_cores, not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .pods[].pod_cgroup: *cgroup
    .pods[].pod_cgroup.advice: *advice
    .pods[].pod_cgroup.drift[]: [actual, expected, setting]
    .pods[].pod_cgroup.ways_out[]: *fix
    .problems[]: [message, reason]
  /api/v1/pods/{namespace}/{pod}:
    .: [age_seconds, cause, cluster, computed_qos, containers, cpu_contention_share, delay_seconds,
      eviction_exempt, eviction_rank, eviction_ranked_pods, labels, measured_seconds, muted, namespace,
      node, oom_kills, pod, pod_cgroup, priority, problems, qos, significant_throttle_ratio, status,
      threshold, throttle_history, throttle_ratio, time, uid, window_seconds, words, workload,
      workload_kind, worst_container]
    .containers[]: *cgroup
    .containers[].advice: *advice
    .containers[].drift[]: [actual, expected, setting]
    .containers[].expected: &expected [cpu_max, cpu_shares, cpu_weight_linear, cpu_weight_quadratic,
      memory_high_bytes, memory_max_bytes, memory_protected_bytes]
    .containers[].profile: &profile [age_seconds, bursts, caveats, curve, demand_hidden, evidence_seconds,
      least_limit_cores, limit_cores, mean_cores, parallelism, periods, seconds, stalled_share]
    .containers[].profile.bursts: &bursts [largest_seconds, longest_delay_seconds, number, peak_cores,
      regular, typical_delay_seconds, typical_seconds]
    .containers[].profile.curve[]: [delay_seconds, limit_cores, throttle_ratio]
    .containers[].profile.periods[]: [throttled, usage_cores]
    .containers[].ways_out[]: *fix
    .pod_cgroup: *cgroup
    .pod_cgroup.advice: *advice
    .pod_cgroup.drift[]: [actual, expected, setting]
    .pod_cgroup.expected: *expected
    .pod_cgroup.profile: *profile
    .pod_cgroup.profile.bursts: *bursts
    .pod_cgroup.profile.curve[]: [delay_seconds, limit_cores, throttle_ratio]
    .pod_cgroup.profile.periods[]: [throttled, usage_cores]
    .pod_cgroup.ways_out[]: *fix
    .problems[]: [message, reason]
    .words: [cgroups, explain_command, fixes, in_cluster, on_its_node, plan_command, verdict,
      warnings]
    .words.cgroups[]: [evidence, heading, low_confidence, meaning, name, usage]
    .words.fixes[]: [action, container, in_place, instead_of_a_command, resize_command, text,
      warning, workload_command, yaml]
  audit:
    .: [findings, not_checked]
    .findings[]: &findings [built_from, file, fix, id, kind, line, message, name, namespace, severity]
    .not_checked[]: [file, id, line, reason, unreadable]
  explain:
    .: [cluster, coincidences, findings, not_checked, notices, pod, pod_from, replicas, ways_out,
      ways_out_from]
    .cluster: [confirmed_by, name]
    .findings[]: *findings
    .pod: *pod
    .pod.containers[]: *cgroup
    .pod.containers[].advice: *advice
    .pod.containers[].drift[]: [actual, expected, setting]
    .pod.containers[].expected: *expected
    .pod.containers[].noisy_neighbors[]: [excess_cores, namespace, pod, request_cores]
    .pod.containers[].profile: *profile
    .pod.containers[].profile.bursts: *bursts
    .pod.containers[].profile.curve[]: [delay_seconds, limit_cores, throttle_ratio]
    .pod.containers[].profile.periods[]: [throttled, usage_cores]
    .pod.containers[].ways_out[]: *fix
    .pod.pod_cgroup: *cgroup
    .pod.pod_cgroup.advice: *advice
    .pod.pod_cgroup.drift[]: [actual, expected, setting]
    .pod.pod_cgroup.expected: *expected
    .pod.pod_cgroup.profile: *profile
    .pod.pod_cgroup.profile.bursts: *bursts
    .pod.pod_cgroup.profile.curve[]: [delay_seconds, limit_cores, throttle_ratio]
    .pod.pod_cgroup.profile.periods[]: [throttled, usage_cores]
    .pod.pod_cgroup.ways_out[]: *fix
    .replicas[]: [cause, delay_seconds, node, pod, significant_throttle_ratio, status, throttle_ratio,
      worst_container]
    .ways_out[]: [action, advised, autoscaler_targets, container, fits_on_node, in_place, in_place_restarts,
      limit_cores, limit_is_next_step, not_in_place_because, notes, pod_limit_cores, pod_request_cores,
      qos_after, request_cores, resize_command, resources, summary, warnings, workload_command]
    .ways_out[].autoscaler_targets[]: [container, kind, name, percent, present_percent, resource]
  plan:
    .: [blocked, changes, coverage, files, not_checked, since_seconds, totals, unchanged]
    .blocked[]: &change [autoscaler_targets, cluster, commands, container, evidence, limit_cores,
      limit_is_next_step, manager, memory_limit_bytes, memory_request_bytes, namespace, not_in_files_because,
      present_limit_cores, present_memory_limit_bytes, present_memory_request_bytes, present_qos,
      present_request_cores, qos, replicas, request_cores, warnings, workload, workload_kind]
    .blocked[].evidence: &evidence [cause, delay_seconds, most_replicas, new_version_at, observed_seconds,
      odd_limit_cores, peak_ratio, required_limit_cores, throttled_seconds]
    .changes[]: *change
    .changes[].autoscaler_targets[]: [container, kind, name, percent, present_percent, resource]
    .changes[].evidence: *evidence
    .changes[].manager: [kind, name]
    .coverage: [blind_nodes, clusters, complete, covered_seconds, down_nodes, gaps, namespaces,
      unreadable_pods]
    .coverage.clusters[]: [cluster, complete, covered_seconds, gaps]
    .coverage.clusters[].gaps[]: [end, start]
    .coverage.gaps[]: [end, start]
    .coverage.namespaces[]: [complete, covered_seconds, gaps, namespace]
    .coverage.namespaces[].gaps[]: [end, start]
    .totals: [cores_added, cores_freed, memory_bytes_added, memory_bytes_freed]
    .unchanged[]: [cluster, container, namespace, reason, workload, workload_kind]
  report:
    .: [cadvisor, changed, coverage, fixed, since_seconds, source, step_seconds, threshold, warnings,
      workloads]
    .cadvisor: [alerts, guessed_workloads, has_pod_cgroups]
    .cadvisor.alerts: [CPUThrottlingHigh, PodCPUThrottled]
    .cadvisor.alerts.CPUThrottlingHigh: [for_seconds, pod_count, workload_count, workloads]
    .cadvisor.alerts.CPUThrottlingHigh.workloads[]: [cluster, namespace, workload, workload_kind]
    .cadvisor.alerts.PodCPUThrottled: [for_seconds, pod_count, workload_count, workloads]
    .cadvisor.alerts.PodCPUThrottled.workloads[]: [cluster, namespace, workload, workload_kind]
    .cadvisor.guessed_workloads[]: [cluster, namespace, workload, workload_kind]
    .changed[]: &limit_change [after, before, changed_at, cluster, container, namespace, outcome,
      workload, workload_kind]
    .changed[].after: &figures [delay_seconds, limit_cores, ratio, replicas, request_cores, requested_cores]
    .changed[].before: *figures
    .coverage: [blind_nodes, clusters, clusters_without_daemon, complete, covered_seconds, down_nodes,
      gaps, namespaces, unreadable_pods]
    .coverage.clusters[]: [cluster, complete, covered_seconds, gaps]
    .coverage.clusters[].gaps[]: [end, start]
    .coverage.namespaces[]: [complete, covered_seconds, gaps, namespace]
    .coverage.namespaces[].gaps[]: [end, start]
    .coverage.unreadable_pods[]: [cluster, namespace, pod]
    .fixed[]: *limit_change
    .fixed[].after: *figures
    .fixed[].before: *figures
    .workloads[]: [advised_limit_cores, advised_limit_is_next_step, advised_limit_is_upper_bound,
      advised_request_cores, cause, cluster, container, cpu_throttling_high_would_alert, delay_seconds,
      fixed, limit_cores, most_pods, namespace, peak_ratio, present_ratio, request_cores, running,
      throttled_seconds, workload, workload_kind, would_alert]
  status 404:
    .: [error, problems]
    .problems[]: [message, reason]
  top:
    .: [pods, problems, unreachable, workloads]
    .pods[]: *pod
    .pods[].containers[]: *cgroup
    .pods[].containers[].advice: *advice
    .pods[].containers[].drift[]: [actual, expected, setting]
    .pods[].containers[].ways_out[]: *fix
    .pods[].pod_cgroup: *cgroup
    .pods[].pod_cgroup.advice: *advice
    .pods[].pod_cgroup.drift[]: [actual, expected, setting]
    .pods[].pod_cgroup.ways_out[]: *fix
    .problems[]: [message, node, reason]
    .unreachable[]: [error, node]
    .workloads[]: [advice, cause, container, namespace, pods, throttle_ratio, throttled_pods,
      undecided_pods, workload, workload_kind, worst_pod]
    .workloads[].advice: *advice

metrics:
  process_cpu_seconds_total: {labels: [], type: counter}
  process_max_fds: {labels: [], type: gauge}
  process_open_fds: {labels: [], type: gauge}
  process_resident_memory_bytes: {labels: [], type: gauge}
  process_start_time_seconds: {labels: [], type: gauge}
  process_virtual_memory_bytes: {labels: [], type: gauge}
  throttlewatch_container_cgroup_drift: {labels: [container, namespace, pod, setting], type: gauge}
  throttlewatch_container_cpu_burst_allowance_seconds: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_held_seconds_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_limit_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_noisy_neighbor_cores: {labels: [container, namespace, neighbor_namespace,
      neighbor_pod, pod], type: gauge}
  throttlewatch_container_cpu_periods_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_pressure_waiting_seconds_total: {labels: [container, namespace,
      pod], type: counter}
  throttlewatch_container_cpu_recommended_limit_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_recommended_request_cores: {labels: [container, namespace, pod],
    type: gauge}
  throttlewatch_container_cpu_request_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_required_limit_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_shares: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_throttle_cause: {labels: [cause, container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_throttle_delay_seconds: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_throttle_ratio: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_throttled_periods_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_throttled_seconds_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_usage_seconds_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_weight: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_info: {labels: [container, container_id, namespace, pod], type: gauge}
  throttlewatch_container_memory_high_bytes: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_memory_high_events_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_memory_limit_bytes: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_memory_low_bytes: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_memory_min_bytes: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_memory_pressure_waiting_seconds_total: {labels: [container, namespace,
      pod], type: counter}
  throttlewatch_container_memory_working_set_bytes: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_oom_kills_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_oom_score_adj: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_exporter_alertmanager_dropped_alerts_total: {labels: [alertmanager], type: counter}
  throttlewatch_exporter_alertmanager_errors_total: {labels: [alertmanager], type: counter}
  throttlewatch_exporter_alertmanager_queued_alerts: {labels: [alertmanager], type: gauge}
  throttlewatch_exporter_alertmanager_up: {labels: [alertmanager], type: gauge}
  throttlewatch_exporter_alerts: {labels: [state], type: gauge}
  throttlewatch_exporter_api_errors_total: {labels: [reason], type: counter}
  throttlewatch_exporter_api_pods: {labels: [], type: gauge}
  throttlewatch_exporter_api_up: {labels: [], type: gauge}
  throttlewatch_exporter_blind: {labels: [reason], type: gauge}
  throttlewatch_exporter_build_info: {labels: [cgroup_version, python_version, version], type: gauge}
  throttlewatch_exporter_cgroups_left_out: {labels: [], type: gauge}
  throttlewatch_exporter_events_total: {labels: [result], type: counter}
  throttlewatch_exporter_log_lines_dropped_total: {labels: [], type: counter}
  throttlewatch_exporter_loop_failures_total: {labels: [loop], type: counter}
  throttlewatch_exporter_loop_heartbeat_overdue_seconds: {labels: [loop], type: gauge}
  throttlewatch_exporter_measured_seconds: {labels: [], type: gauge}
  throttlewatch_exporter_read_errors_total: {labels: [file], type: counter}
  throttlewatch_exporter_sample_age_seconds: {labels: [loop], type: gauge}
  throttlewatch_exporter_sample_duration_seconds: {labels: [loop], type: gauge}
  throttlewatch_exporter_sample_failures_total: {labels: [], type: counter}
  throttlewatch_exporter_start_time_seconds: {labels: [host], type: gauge}
  throttlewatch_exporter_traced_quotas: {labels: [state], type: gauge}
  throttlewatch_exporter_window_seconds: {labels: [], type: gauge}
  throttlewatch_node_cpu_allocatable_cores: {labels: [], type: gauge}
  throttlewatch_node_cpu_limits_cores: {labels: [], type: gauge}
  throttlewatch_node_cpu_requests_cores: {labels: [], type: gauge}
  throttlewatch_node_cpu_unrequested_cores: {labels: [], type: gauge}
  throttlewatch_node_memory_allocatable_bytes: {labels: [], type: gauge}
  throttlewatch_node_memory_high_livelock_risk: {labels: [], type: gauge}
  throttlewatch_node_memory_limits_bytes: {labels: [], type: gauge}
  throttlewatch_node_memory_requests_bytes: {labels: [], type: gauge}
  throttlewatch_node_memory_unrequested_bytes: {labels: [], type: gauge}
  throttlewatch_node_pods: {labels: [qos], type: gauge}
  throttlewatch_node_qos_mismatches: {labels: [], type: gauge}
  throttlewatch_pod_cgroup_drift: {labels: [namespace, pod, setting], type: gauge}
  throttlewatch_pod_cpu_contention_share_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_limit_cores: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_periods_total: {labels: [namespace, pod], type: counter}
  throttlewatch_pod_cpu_recommended_limit_cores: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_shares: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_significant_throttle_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttle_cause: {labels: [cause, namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttle_delay_seconds: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttle_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttle_threshold_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttled_periods_total: {labels: [namespace, pod], type: counter}
  throttlewatch_pod_cpu_throttled_seconds_total: {labels: [namespace, pod], type: counter}
  throttlewatch_pod_cpu_unreadable: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_usage_seconds_total: {labels: [namespace, pod], type: counter}
  throttlewatch_pod_cpu_weight: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_worst_quota_cores: {labels: [advice, level, name, namespace, pod], type: gauge}
  throttlewatch_pod_eviction_rank: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_info: {labels: [namespace, pod, qos, uid, workload, workload_kind], type: gauge}
  throttlewatch_pod_memory_limit_bytes: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_memory_working_set_bytes: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_oom_kills_total: {labels: [namespace, pod], type: counter}

pod_annotations: [throttlewatch/alert, throttlewatch/audit-ignore, throttlewatch/threshold]

# What the daemon sends to Alertmanager itself.
pushed_alerts:
  PodCPUThrottled:
    annotations: [command, description, runbook_url, summary]
    labels: [alertname, namespace, node, pod, severity, workload, workload_kind]

# With their labels.
recording_rules:
  namespace:throttlewatch_pod_cpu_significant_throttle_ratio:max: [cluster, namespace]
  namespace:throttlewatch_throttled_pods:count: [cluster, namespace]
  namespace_workload:throttlewatch_pod_cpu_significant_throttle_ratio:max: [cluster, namespace,
    workload, workload_kind]
  namespace_workload:throttlewatch_throttled_pods:count: [cluster, namespace, workload, workload_kind]
  namespace_workload_pod:throttlewatch_throttled_replica:ratio: [cluster, namespace, node, pod,
    workload, workload_kind]
  pod:throttlewatch_pod_cpu_significant_throttle_ratio:max30m: [cluster, instance, namespace,
    pod]

# In their order.
report_csv_columns: [cluster, namespace, workload_kind, workload, container, throttled_seconds,
  most_pods, peak_ratio, present_ratio, cause, request_cores, limit_cores, advised_request_cores,
  advised_limit_cores, advised_limit_is_upper_bound, running, delay_seconds, fixed, would_alert,
  cpu_throttling_high_would_alert, advised_limit_is_next_step, changed_at, outcome, before_ratio,
  before_delay_seconds, before_request_cores, before_limit_cores, before_requested_cores, before_replicas,
  after_ratio, after_delay_seconds, after_request_cores, after_limit_cores, after_requested_cores,
  after_replicas]

routes: [/, /api/v1/pods, '/api/v1/pods/{namespace}/{pod}', /healthz, /metrics, /readyz]

# Environment variables that have no option, so that the secret is in no command line.
secret_variables: [THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN, THROTTLEWATCH_PROMETHEUS_HEADERS, THROTTLEWATCH_PROMETHEUS_PASSWORD]
