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
  ThrottlewatchDown:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, node, severity]
  ThrottlewatchStale:
    annotations: [description, runbook_url, summary]
    labels: [cluster, instance, loop, node, severity]

audit_checks: [drain-deadlock, limit-without-request, no-prestop, no-readiness-probe, no-requests,
  pdb-blocks-eviction, pod-pending, prestop-exceeds-grace, prestop-needs-shell, priority-class-missing,
  priority-unfenced, request-fits-no-node, shell-swallows-sigterm, spread-counts-old-pods, spread-skewed,
  topology-label-missing]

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

# With the released defaults, which must stay valid but need not stay the defaults.
chart_values:
  affinity: {}
  alerting.cpuContention.enabled: false
  alerting.drift.enabled: false
  alerting.excludeNamespaces: []
  alerting.for: 10m
  alerting.hostCgroups: false
  alerting.keepFiringFor: 5m
  alerting.memoryHigh.enabled: false
  alerting.memoryNearLimit.enabled: false
  alerting.memoryNearLimit.ratio: 0.9
  alerting.minRate: 0.3
  alerting.mode: rules
  alerting.oomKill.enabled: false
  alerting.runbookUrl: docs/runbooks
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
  nameOverride: ''
  namespaceOverride: ''
  networkPolicy.egress: []
  networkPolicy.enabled: false
  networkPolicy.ingress: []
  nodeSelector: {kubernetes.io/os: linux}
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
    --context: {}
    --daemon-namespace: {env: [THROTTLEWATCH_DAEMON_NAMESPACE]}
    --fail-on: {choices: [error, info, never, warning]}
    --filename: {repeatable: true, short: [-f]}
    --help: {flag: true, short: [-h]}
    --ignore: {repeatable: true}
    --kubeconfig: {}
    --namespace: {short: [-n]}
    --output: {choices: [json, text], short: [-o]}
  throttlewatch completion:
    --help: {flag: true, short: [-h]}
    argument 1: {choices: [bash, fish, zsh]}
  throttlewatch demo:
    --duration: {}
    --help: {flag: true, short: [-h]}
    --web.listen-address: {env: [THROTTLEWATCH_WEB_LISTEN_ADDRESS]}
  throttlewatch explain:
    --ca-file: {}
    --context: {}
    --daemon-namespace: {env: [THROTTLEWATCH_DAEMON_NAMESPACE]}
    --duration: {}
    --help: {flag: true, short: [-h]}
    --kubeconfig: {}
    --local: {flag: true}
    --namespace: {short: [-n]}
    --output: {choices: [json, text], short: [-o]}
    --path.cgroup: {}
    --path.container-logs: {}
    --path.node: {}
    --path.pods: {}
    --recording: {}
    --timeout: {}
    --url: {}
    argument 1: {}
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
    --bearer-token-file: {}
    --ca-file: {}
    --help: {flag: true, short: [-h]}
    --namespace: {repeatable: true, short: [-n]}
    --output: {choices: [csv, json, markdown, table], short: [-o]}
    --prometheus: {}
    --since: {}
    --step: {}
    --threshold: {}
    --timeout: {}
  throttlewatch serve:
    --alert.exclude-namespace: {env: [THROTTLEWATCH_ALERT_EXCLUDE_NAMESPACE], repeatable: true}
    --alert.for: {env: [THROTTLEWATCH_ALERT_FOR]}
    --alert.host-cgroups: {env: [THROTTLEWATCH_ALERT_HOST_CGROUPS], flag: true}
    --alert.keep-firing-for: {env: [THROTTLEWATCH_ALERT_KEEP_FIRING_FOR]}
    --alert.min-rate: {env: [THROTTLEWATCH_ALERT_MIN_RATE]}
    --alert.runbook-url: {env: [THROTTLEWATCH_ALERT_RUNBOOK_URL]}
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
    --events: {env: [THROTTLEWATCH_EVENTS], flag: true}
    --help: {flag: true, short: [-h]}
    --host-cgroups: {choices: [always, auto, never], env: [THROTTLEWATCH_HOST_CGROUPS]}
    --kubeconfig: {env: [THROTTLEWATCH_KUBECONFIG]}
    --log.format: {choices: [console, json], env: [THROTTLEWATCH_LOG_FORMAT]}
    --log.level: {choices: [debug, error, info, warning], env: [THROTTLEWATCH_LOG_LEVEL]}
    --metrics.disable: {choices: [advice, memory, pressure, resources], env: [THROTTLEWATCH_METRICS_DISABLE],
      repeatable: true}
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
    --once: {flag: true}
    --output: {choices: [json, text], short: [-o]}
    --path.cgroup: {}
    --path.container-logs: {}
    --path.node: {}
    --path.pods: {}
    --selector: {short: [-l]}
    --timeout: {}
    --url: {}

console_scripts: [kubectl-throttlewatch, kubectl_complete-throttlewatch, throttlewatch]

# UIDs, with their variables.
dashboards:
  throttlewatch-cluster: [datasource, instance, job, namespace, node, threshold, top]
  throttlewatch-health: [datasource, instance, job, node, top]
  throttlewatch-node: [datasource, instance, job, node, threshold, top]
  throttlewatch-resources: [datasource, instance, job, node, top]
  throttlewatch-workload: [datasource, instance, job, namespace, pod, shown, threshold, top, workload]

event_reasons: [CPUThrottled]

# For each route or command, the keys of the object at each jq path.
json:
  /api/v1/pods:
    .: [cpu, memory, memory_high_livelock_risk, node, pods, threshold, version, window_seconds]
    .cpu: [allocatable_cores, limits_cores, requests_cores, unrequested_cores]
    .memory: [allocatable_bytes, limits_bytes, requests_bytes, unrequested_bytes]
    .pods[]: [cause, computed_qos, containers, cpu_contention_share, eviction_exempt, eviction_rank,
      labels, muted, namespace, node, oom_kills, pod, pod_cgroup, priority, qos, significant_throttle_ratio,
      threshold, throttle_history, throttle_ratio, time, uid, window_seconds, workload, workload_kind,
      worst_container]
    .pods[].containers[]: [advice, cause, drift, evidence, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, request_cores, restarts, role,
      started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pods[].containers[].advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pods[].containers[].drift[]: [actual, expected, setting]
    .pods[].containers[].ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .pods[].pod_cgroup: [advice, cause, drift, evidence, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, request_cores, restarts, role,
      started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pods[].pod_cgroup.advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pods[].pod_cgroup.drift[]: [actual, expected, setting]
    .pods[].pod_cgroup.ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
  /api/v1/pods/{namespace}/{pod}:
    .: [cause, computed_qos, containers, cpu_contention_share, eviction_exempt, eviction_rank,
      labels, muted, namespace, node, oom_kills, pod, pod_cgroup, priority, qos, significant_throttle_ratio,
      threshold, throttle_history, throttle_ratio, time, uid, window_seconds, workload, workload_kind,
      worst_container]
    .containers[]: [advice, cause, drift, evidence, expected, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, restarts,
      role, started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .containers[].advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .containers[].drift[]: [actual, expected, setting]
    .containers[].expected: [cpu_max, cpu_shares, cpu_weight_linear, cpu_weight_quadratic, memory_high_bytes,
      memory_max_bytes, memory_protected_bytes]
    .containers[].profile: [bursts, curve, demand_hidden, least_limit_cores, mean_cores, parallelism,
      periods, seconds, stalled_share]
    .containers[].profile.bursts: [largest_seconds, longest_delay_seconds, number, peak_cores,
      regular, typical_delay_seconds, typical_seconds]
    .containers[].profile.curve[]: [limit_cores, throttle_ratio]
    .containers[].profile.periods[]: [throttled, usage_cores]
    .containers[].ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .pod_cgroup: [advice, cause, drift, evidence, expected, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, restarts,
      role, started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pod_cgroup.advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pod_cgroup.drift[]: [actual, expected, setting]
    .pod_cgroup.expected: [cpu_max, cpu_shares, cpu_weight_linear, cpu_weight_quadratic, memory_high_bytes,
      memory_max_bytes, memory_protected_bytes]
    .pod_cgroup.profile: [bursts, curve, demand_hidden, least_limit_cores, mean_cores, parallelism,
      periods, seconds, stalled_share]
    .pod_cgroup.profile.bursts: [largest_seconds, longest_delay_seconds, number, peak_cores, regular,
      typical_delay_seconds, typical_seconds]
    .pod_cgroup.profile.curve[]: [limit_cores, throttle_ratio]
    .pod_cgroup.profile.periods[]: [throttled, usage_cores]
    .pod_cgroup.ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores, not_in_place_because,
      pod_limit_cores, pod_request_cores, qos_after, request_cores]
  audit:
    .: [findings, not_checked]
    .findings[]: [file, fix, id, kind, message, name, namespace, severity]
    .not_checked[]: [id, reason]
  explain:
    .: [coincidences, findings, not_checked, pod, ways_out]
    .findings[]: [file, fix, id, kind, message, name, namespace, severity]
    .pod: [cause, computed_qos, containers, cpu_contention_share, eviction_exempt, eviction_rank,
      labels, muted, namespace, node, oom_kills, pod, pod_cgroup, priority, qos, significant_throttle_ratio,
      threshold, throttle_history, throttle_ratio, time, uid, window_seconds, workload, workload_kind,
      worst_container]
    .pod.containers[]: [advice, cause, drift, evidence, expected, limit_changed, limit_cores,
      memory_high_bytes, memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes,
      memory_working_set_bytes, name, oom_kills, oom_score_adj, period_seconds, periods, profile,
      request_cores, restarts, role, started_at, throttle_ratio, throttled_periods, usage_cores,
      ways_out]
    .pod.containers[].advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pod.containers[].drift[]: [actual, expected, setting]
    .pod.containers[].expected: [cpu_max, cpu_shares, cpu_weight_linear, cpu_weight_quadratic,
      memory_high_bytes, memory_max_bytes, memory_protected_bytes]
    .pod.containers[].profile: [bursts, curve, demand_hidden, least_limit_cores, mean_cores, parallelism,
      periods, seconds, stalled_share]
    .pod.containers[].profile.bursts: [largest_seconds, longest_delay_seconds, number, peak_cores,
      regular, typical_delay_seconds, typical_seconds]
    .pod.containers[].profile.curve[]: [limit_cores, throttle_ratio]
    .pod.containers[].profile.periods[]: [throttled, usage_cores]
    .pod.containers[].ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .pod.pod_cgroup: [advice, cause, drift, evidence, expected, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, restarts,
      role, started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pod.pod_cgroup.advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pod.pod_cgroup.drift[]: [actual, expected, setting]
    .pod.pod_cgroup.expected: [cpu_max, cpu_shares, cpu_weight_linear, cpu_weight_quadratic, memory_high_bytes,
      memory_max_bytes, memory_protected_bytes]
    .pod.pod_cgroup.profile: [bursts, curve, demand_hidden, least_limit_cores, mean_cores, parallelism,
      periods, seconds, stalled_share]
    .pod.pod_cgroup.profile.bursts: [largest_seconds, longest_delay_seconds, number, peak_cores,
      regular, typical_delay_seconds, typical_seconds]
    .pod.pod_cgroup.profile.curve[]: [limit_cores, throttle_ratio]
    .pod.pod_cgroup.profile.periods[]: [throttled, usage_cores]
    .pod.pod_cgroup.ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .ways_out[]: [action, container, fits_on_node, in_place, in_place_restarts, limit_cores, not_in_place_because,
      notes, pod_limit_cores, pod_request_cores, qos_after, request_cores, resize_command, warnings,
      workload_command]
  report:
    .: [since_seconds, step_seconds, threshold, workloads]
    .workloads[]: [advised_limit_cores, advised_limit_is_upper_bound, advised_request_cores, cause,
      cluster, container, limit_cores, most_pods, namespace, peak_ratio, present_ratio, request_cores,
      throttled_seconds, workload, workload_kind]
  status 404:
    .: [error]
  top:
    .: [pods, unreachable]
    .pods[]: [cause, computed_qos, containers, cpu_contention_share, eviction_exempt, eviction_rank,
      labels, muted, namespace, node, oom_kills, pod, pod_cgroup, priority, qos, significant_throttle_ratio,
      threshold, throttle_history, throttle_ratio, time, uid, window_seconds, workload, workload_kind,
      worst_container]
    .pods[].containers[]: [advice, cause, drift, evidence, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, restarts,
      role, started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pods[].containers[].advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pods[].containers[].drift[]: [actual, expected, setting]
    .pods[].containers[].ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .pods[].pod_cgroup: [advice, cause, drift, evidence, limit_changed, limit_cores, memory_high_bytes,
      memory_high_events, memory_limit_bytes, memory_pressure_seconds, memory_request_bytes, memory_working_set_bytes,
      name, oom_kills, oom_score_adj, period_seconds, periods, profile, request_cores, restarts,
      role, started_at, throttle_ratio, throttled_periods, usage_cores, ways_out]
    .pods[].pod_cgroup.advice: [limit_above_cores, limit_cores, limit_is_upper_bound, request_cores]
    .pods[].pod_cgroup.drift[]: [actual, expected, setting]
    .pods[].pod_cgroup.ways_out[]: [action, fits_on_node, in_place, in_place_restarts, limit_cores,
      not_in_place_because, pod_limit_cores, pod_request_cores, qos_after, request_cores]
    .unreachable[]: [error, node]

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
  throttlewatch_container_cpu_periods_total: {labels: [container, namespace, pod], type: counter}
  throttlewatch_container_cpu_pressure_waiting_seconds_total: {labels: [container, namespace,
      pod], type: counter}
  throttlewatch_container_cpu_recommended_limit_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_recommended_request_cores: {labels: [container, namespace, pod],
    type: gauge}
  throttlewatch_container_cpu_request_cores: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_shares: {labels: [container, namespace, pod], type: gauge}
  throttlewatch_container_cpu_throttle_cause: {labels: [cause, container, namespace, pod], type: gauge}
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
  throttlewatch_exporter_build_info: {labels: [cgroup_version, python_version, version], type: gauge}
  throttlewatch_exporter_cgroups_left_out: {labels: [], type: gauge}
  throttlewatch_exporter_events_total: {labels: [result], type: counter}
  throttlewatch_exporter_read_errors_total: {labels: [file], type: counter}
  throttlewatch_exporter_sample_age_seconds: {labels: [loop], type: gauge}
  throttlewatch_exporter_sample_duration_seconds: {labels: [loop], type: gauge}
  throttlewatch_exporter_sample_failures_total: {labels: [], type: counter}
  throttlewatch_exporter_traced_quotas: {labels: [state], type: gauge}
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
  throttlewatch_pod_cpu_throttle_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttle_threshold_ratio: {labels: [namespace, pod], type: gauge}
  throttlewatch_pod_cpu_throttled_periods_total: {labels: [namespace, pod], type: counter}
  throttlewatch_pod_cpu_throttled_seconds_total: {labels: [namespace, pod], type: counter}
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

# In their order.
report_csv_columns: [cluster, namespace, workload_kind, workload, container, throttled_seconds,
  most_pods, peak_ratio, present_ratio, cause, request_cores, limit_cores, advised_request_cores,
  advised_limit_cores, advised_limit_is_upper_bound]

routes: [/, /api/v1/pods, '/api/v1/pods/{namespace}/{pod}', /healthz, /metrics, /readyz]
