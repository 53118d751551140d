# Made from the chart by deploy/prometheus/render.
groups:
  - name: throttlewatch.records
    rules:
      - record: namespace_workload:throttlewatch_pod_cpu_significant_throttle_ratio:max
        expr: |-
          max by (cluster, namespace, workload, workload_kind) (
            max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio)
            * on (cluster, namespace, pod, node) group_left (workload, workload_kind)
            topk by (cluster, namespace, pod, node) (1, throttlewatch_pod_info{workload!=""})
          )
      - record: namespace_workload:throttlewatch_throttled_pods:count
        expr: |-
          sum by (cluster, namespace, workload, workload_kind) (
            (max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio) > bool 0.05)
            * on (cluster, namespace, pod, node) group_left (workload, workload_kind)
            topk by (cluster, namespace, pod, node) (1, throttlewatch_pod_info{workload!=""})
          )
      - record: namespace:throttlewatch_pod_cpu_significant_throttle_ratio:max
        expr: max by (cluster, namespace) (throttlewatch_pod_cpu_significant_throttle_ratio)
      - record: namespace:throttlewatch_throttled_pods:count
        expr: |-
          sum by (cluster, namespace) (
            max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio) > bool 0.05
          )
  - name: throttlewatch.history
    interval: 5m
    rules:
      - record: pod:throttlewatch_pod_cpu_significant_throttle_ratio:max30m
        expr: |-
          max by (cluster, namespace, pod) (
            max_over_time(throttlewatch_pod_cpu_significant_throttle_ratio[30m]) != 0
          )
          or
          # The daemons that this evaluation saw. Where one is missing, the commands read all pods.
          0 * group by (cluster, instance) (last_over_time(throttlewatch_exporter_build_info[12m]))
  - name: throttlewatch.pods
    rules:
      - alert: PodCPUThrottled
        expr: |-
          (
            # Above its threshold.
            max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio{namespace!~"_unknown|_host"} > 0)
            >
            (
              max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_threshold_ratio)
              or
              group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio > 0) * 0.05
            )
            or
            # Firing and still throttled, while the API has not delivered its annotations.
            max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio{namespace!~"_unknown|_host"} > 0)
            and on (cluster, namespace, pod, node) ALERTS{alertname="PodCPUThrottled", alertstate="firing"}
            and on (cluster, namespace, pod, node) (throttlewatch_pod_info{workload=""} and on (cluster, node, instance) throttlewatch_exporter_api_up)
            or
            # An alert does not end for lack of data. Its value is 0 meanwhile.
            0 * group by (cluster, namespace, pod, node) (
              # Its daemon has just started.
              ALERTS{alertname="PodCPUThrottled"}
              and on (cluster, namespace, pod, node) (
                (throttlewatch_pod_cpu_throttle_ratio or last_over_time(throttlewatch_pod_cpu_worst_quota_cores[7m]))
                and on (cluster, node, instance) throttlewatch_exporter_measured_seconds < 0.2 * throttlewatch_exporter_window_seconds
              )
              or
              # Its daemon is away. A pending alert waits 2 minutes, or 6 if it has come back before.
              ALERTS{alertname="PodCPUThrottled"}
              and on (cluster, namespace, pod, node) (
                (
                  last_over_time(throttlewatch_pod_cpu_worst_quota_cores[6m])
                  and on (cluster, namespace, pod, node) (ALERTS{alertname="PodCPUThrottled", alertstate="firing"} or last_over_time(throttlewatch_pod_cpu_worst_quota_cores[2m]))
                  or
                  last_over_time(throttlewatch_pod_cpu_worst_quota_cores[6m])
                  and on (cluster, node, instance) changes(throttlewatch_exporter_start_time_seconds[30m]) > 0
                )
                and on (cluster, node, instance) last_over_time(up{job=~".*throttlewatch.*"}[1m])
                unless on (cluster, node, instance) throttlewatch_exporter_build_info
              )
              or
              # Its daemon's window is not full, and the part that it has measured is throttled.
              ALERTS{alertname="PodCPUThrottled"}
              and on (cluster, namespace, pod, node) (
                max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_ratio > 0 and on (cluster, node, instance) throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds)
                >
                (
                  0 * group by (cluster, namespace, pod, node) ((throttlewatch_pod_info{workload=""} and on (cluster, node, instance) throttlewatch_exporter_api_up))
                  or
                  max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_threshold_ratio)
                  or
                  group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_ratio > 0) * 0.05
                )
              )
              or
              # Its counters cannot be read, or for up to an hour its daemon has lost sight of it.
              ALERTS{alertname="PodCPUThrottled", alertstate="firing"}
              and on (cluster, namespace, pod, node) (
                throttlewatch_pod_cpu_unreadable
                or
                last_over_time(throttlewatch_pod_cpu_worst_quota_cores[1h])
                and on (cluster, node, instance) throttlewatch_exporter_blind{reason=~"no_pod_cgroups|no_pod_names"} == 1
                unless on (cluster, namespace, pod, node) throttlewatch_pod_info
              )
            )
          )
          # A firing alert keeps its labels, since other labels would make it another alert.
          * on (cluster, namespace, pod, node) group_left (workload, workload_kind)
          (
            topk by (cluster, namespace, pod, node) (1, ALERTS{alertname="PodCPUThrottled", alertstate="firing"})
            or on (cluster, namespace, pod, node)
            topk by (cluster, namespace, pod, node) (1, throttlewatch_pod_info{workload!=""})
            or on (cluster, namespace, pod, node)
            topk by (cluster, namespace, pod, node) (1, ALERTS{alertname="PodCPUThrottled"})
            or on (cluster, namespace, pod, node)
            group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio > 0)
          )
        for: "10m"
        keep_firing_for: "5m"
        labels:
          severity: "warning"
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} is throttled by its CPU limit.
          description: |-
            {{ $cluster := printf "cluster=%q," $labels.cluster -}}
            {{ $near := printf "%snamespace=%q" $cluster $labels.namespace -}}
            {{ $pod := printf "%s,pod=%q" $near $labels.pod -}}
            {{ if eq $value 0.0 -}}
              It was throttled when last measured. throttlewatch on its node has just restarted, or cannot measure it now.
            {{- else -}}
            {{ with printf "throttlewatch_pod_cpu_worst_quota_cores{%s} * 1000" $pod | query -}}
              The {{ first . | value | printf "%.0f" }}m CPU limit of
              {{- with first . | label "name" }} container {{ . }}{{ else }} the pod as a whole{{ end }}
            {{- else }}A CPU limit{{ end }} was hit in {{ humanizePercentage $value }} of its periods over the
            {{- with printf "min(throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds and on (cluster, node, instance) throttlewatch_pod_cpu_throttle_ratio{%s})" $pod | query }} {{ first . | value | printf "%.0f" }}s since the daemon started
            {{- else }} last 5m{{ end }}.
            {{- with printf "throttlewatch_pod_cpu_worst_quota_cores{%s}" $pod | query }}
              {{- $level := first . | label "level" }}
              {{- $limit := printf "%s,container=%q" $pod (first . | label "name") }}
              {{- with printf "throttlewatch_%s_cpu_throttle_cause{%s}" $level $limit | query }} Cause: {{ first . | label "cause" }}.{{ end }}
              {{- with printf "throttlewatch_%s_cpu_throttle_delay_seconds{%s} * 1000 > 0" $level $limit | query }} It delays work by {{ first . | value | printf "%.0f" }}ms at the 99th percentile.{{ end }}
              {{- $name := first . | label "name" }}
              {{- $replicas := printf "throttlewatch_pod_cpu_worst_quota_cores{%s}" $pod }}
              {{- if $labels.workload }}{{ $replicas = printf "throttlewatch_pod_info{%s,workload=%q,workload_kind=%q}" $near $labels.workload $labels.workload_kind }}{{ end }}
              {{- $advised := printf "(throttlewatch_%s_cpu_recommended_limit_cores{%s,container=%q} and on (pod) %s)" $level $near $name $replicas }}
              {{- $own := printf "%s,container=%q" $near $name }}
              {{- $hidden := printf "max by (pod) (throttlewatch_pod_cpu_worst_quota_cores{%s,name=%q,advice='upper_bound'} or throttlewatch_container_cpu_limit_cores{%s} unless on (pod) throttlewatch_container_cpu_required_limit_cores{%s})" $near $name $own $own }}
              {{- $step := printf "max(3 * %s < on (pod) max by (pod) %s or on (pod) %s and on (pod) %s)" $hidden $advised $advised $hidden }}
              {{- $exact := printf "max(%s unless on (pod) %s or throttlewatch_container_cpu_required_limit_cores{%s} and on (pod) %s)" $advised $hidden $own $replicas }}
              {{- if query $advised }}
                {{- $isStep := printf "1000 * (%s unless %s < %s + 0.0005)" $step $step $exact | query }} Raise the limit:
                {{- with $isStep }} try {{ first . | value | printf "%.0f" }}m as a next step, since its demand is hidden.
                {{- else }} {{ printf "1000 * %s" $exact | query | first | value | printf "%.0f" }}m should suffice.{{ end }}
                {{- if eq $level "container" }}
                  {{- with printf "1000 * max(throttlewatch_pod_cpu_recommended_limit_cores{%s} and on (pod) %s)" $near $replicas | query }} The pod's own limit has to rise
                    {{- if $isStep }} too.{{ else }} to {{ first . | value | printf "%.0f" }}m.{{ end }}
                  {{- end }}
                {{- end }}
                {{- if $labels.workload }} throttlewatch plan checks that against the cluster, for all replicas and their peaks.{{ end }}
              {{- else }}
                {{- with printf "throttlewatch_%s_cpu_throttle_cause{%s,cause=~'bursty|saturated|pod_quota'}" $level $limit | query }} No limit can be advised with confidence yet; the command says why.{{ end }}
              {{- end }}
            {{- end }}
            {{- end }}
          command: |-
            throttlewatch explain '{{ printf "%s/%s" $labels.namespace $labels.pod | reReplaceAll "'" "'\\''" }}'{{ with or $labels.cluster $externalLabels.cluster "" }} --cluster '{{ . | reReplaceAll "'" "'\\''" }}'{{ end }}
  - name: throttlewatch.exporter
    rules:
      - alert: ThrottlewatchDown
        expr: max by (cluster, node, instance) (up{job=~".*throttlewatch.*"}) == 0
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: Prometheus cannot scrape throttlewatch at {{ $labels.instance }}.
          description: Throttling on this node goes unseen.
      - alert: ThrottlewatchAbsent
        expr: absent(up{job=~".*throttlewatch.*"})
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: Prometheus has no throttlewatch target.
          description: Throttling in the whole cluster goes unseen.
      - alert: ThrottlewatchStale
        expr: |-
          max by (cluster, node, instance, loop) (
            throttlewatch_exporter_sample_age_seconds{loop="cpu"} > 90
            or throttlewatch_exporter_sample_age_seconds > 900
            or throttlewatch_exporter_loop_heartbeat_overdue_seconds > 90
          )
        for: 5m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch at {{ $labels.instance }} has a loop that is stuck.
          description: Its {{ $labels.loop }} loop has made no progress for {{ humanizeDuration $value }}.
      - alert: ThrottlewatchFailing
        expr: |-
          max by (cluster, node, instance, loop) (
            increase(throttlewatch_exporter_loop_failures_total[10m]) > 0
            and increase(throttlewatch_exporter_loop_failures_total[30m]) >= 3
          )
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch at {{ $labels.instance }} has a loop that keeps failing.
          description: Part of the work of its {{ $labels.loop }} loop is not done. The other loops go on.
      - alert: ThrottlewatchBlind
        expr: max by (cluster, node, instance, reason) (throttlewatch_exporter_blind) == 1
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch at {{ $labels.instance }} runs, but can miss throttling.
          description: |-
            {{ if eq $labels.reason "no_pod_cgroups" }}It does not see the cgroups of the node's pods. Check its cgroup mount.
            {{- else if eq $labels.reason "wrong_node" }}The pods that it measures are not those listed for its node. Check --node-name.
            {{- else if eq $labels.reason "no_pod_names" }}No pod has a name. Check its access to the API server, and its mount of the log links.
            {{- else }}It cannot read the CPU counters or limits of some pods. Its log names the files.{{ end }}
      - alert: ThrottlewatchRestarting
        expr: |-
          # Within one pod of the daemon.
          max by (cluster, node, instance) (changes(throttlewatch_exporter_start_time_seconds[1h])) >= 3
          or
          # By replacing its pod, as the same instance or as another. A few upgrades are no fault.
          max by (cluster, node, instance) (changes(process_start_time_seconds{job=~".*throttlewatch.*"}[1h])) >= 5
          or on (cluster, node)
          count by (cluster, node) (
            group by (cluster, node, instance) (last_over_time(process_start_time_seconds{job=~".*throttlewatch.*", node!=""}[1h]))
          ) - 1 >= 5
        for: 5m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch on {{ or $labels.node $labels.instance }} keeps restarting.
          description: It restarted {{ $value }} times in the last hour. Each restart loses its window, its advice and the alerts that it was about to push.
      - alert: ThrottlewatchAPIUnreachable
        expr: max by (cluster, node, instance) (throttlewatch_exporter_api_up) == 0
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch at {{ $labels.instance }} cannot watch pods.
          description: New pods on this node are measured, but their annotations are unknown. Their alerts wait up to 15m for them.
      - alert: ThrottlewatchAlertsNotDelivered
        expr: max by (cluster, node, instance) (throttlewatch_exporter_alertmanager_up) == 0
        for: 15m
        labels:
          severity: "warning"
        annotations:
          summary: throttlewatch at {{ $labels.instance }} reaches no Alertmanager.
          description: Its alerts wait in a queue, and nobody is told of throttling on this node.
