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
      - record: pod:throttlewatch_significant:ratio
        expr: |-
          # The ratio of each pod that reaches the minimum throttling rate, outside muted namespaces.
          max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio{namespace!~"_unknown|_host"} > 0)
      - record: pod:throttlewatch_threshold:ratio
        expr: |-
          # The pod's own threshold, which is 1 if it is muted. Otherwise the default.
          max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_threshold_ratio)
          or
          group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_ratio > 0 or throttlewatch_pod_cpu_significant_throttle_ratio > 0) * 0.05
      - record: pod:throttlewatch_alert:firing
        expr: |-
          # 1 if the pod's alert was firing at the last evaluation, and 0 if it was pending.
          group by (cluster, namespace, pod, node) (ALERTS{alertname="PodCPUThrottled", alertstate="firing"})
          or 0 * group by (cluster, namespace, pod, node) (ALERTS{alertname="PodCPUThrottled"})
      - record: pod:throttlewatch_annotations_unknown:info
        expr: |-
          # The API server has not delivered the annotations of this pod, so its threshold may be any.
          group by (cluster, namespace, pod, node) (throttlewatch_pod_info{workload=""} and on (cluster, node, instance) throttlewatch_exporter_api_up)
      - record: pod:throttlewatch_unmeasured:info
        labels: {reason: daemon_started}
        expr: |-
          # Its daemon has just started. In a fifth of the window, even a throttled pod can read 0.
          pod:throttlewatch_alert:firing >= bool 0
          and on (cluster, namespace, pod, node) (
            (throttlewatch_pod_cpu_throttle_ratio or last_over_time(throttlewatch_pod_cpu_worst_quota_cores[7m]))
            and on (cluster, node, instance) throttlewatch_exporter_measured_seconds < 0.2 * throttlewatch_exporter_window_seconds
          )
      - record: pod:throttlewatch_unmeasured:info
        labels: {reason: window_not_full}
        expr: |-
          # Its daemon's window is not full, and the part that it has measured is above the threshold.
          pod:throttlewatch_alert:firing >= bool 0
          and on (cluster, namespace, pod, node) (
            max by (cluster, namespace, pod, node) (
              throttlewatch_pod_cpu_throttle_ratio > 0
              and on (cluster, node, instance) throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds
            )
            > on (cluster, namespace, pod, node) (0 * pod:throttlewatch_annotations_unknown:info or pod:throttlewatch_threshold:ratio)
          )
      - record: pod:throttlewatch_unmeasured:info
        labels: {reason: daemon_down}
        expr: |-
          # Its daemon is down. A firing alert waits 6 minutes for it.
          # A pending one waits 2 minutes, or 6 if the daemon has come back before.
          pod:throttlewatch_alert:firing >= bool 0
          and on (cluster, namespace, pod, node) (
            (
              last_over_time(throttlewatch_pod_cpu_worst_quota_cores[2m])
              or last_over_time(throttlewatch_pod_cpu_worst_quota_cores[6m]) and on (cluster, namespace, pod, node) pod:throttlewatch_alert:firing == 1
              or last_over_time(throttlewatch_pod_cpu_worst_quota_cores[6m]) and on (cluster, node, instance) changes(throttlewatch_exporter_start_time_seconds[30m]) > 0
            )
            and on (cluster, node, instance) last_over_time(up{job=~".*throttlewatch.*"}[1m])
            unless on (cluster, node, instance) throttlewatch_exporter_build_info
          )
      - record: pod:throttlewatch_unmeasured:info
        labels: {reason: out_of_sight}
        expr: |-
          # Its alert fires, and its counters cannot be read, or for up to an hour its daemon has lost it.
          pod:throttlewatch_alert:firing == 1
          and on (cluster, namespace, pod, node) (
            throttlewatch_pod_cpu_unreadable
            or
            last_over_time(throttlewatch_pod_cpu_worst_quota_cores[1h])
            and on (cluster, node, instance) throttlewatch_exporter_blind{reason=~"no_pod_cgroups|no_pod_names"} == 1
            unless on (cluster, namespace, pod, node) throttlewatch_pod_info
          )
      - record: pod:throttlewatch_throttled:ratio
        expr: |-
          # The alert's condition: the pod is above its threshold.
          pod:throttlewatch_significant:ratio > pod:throttlewatch_threshold:ratio
          # Or its alert fires and it is still throttled, while its threshold is unknown.
          or on (cluster, namespace, pod, node)
          pod:throttlewatch_significant:ratio and pod:throttlewatch_alert:firing == 1 and pod:throttlewatch_annotations_unknown:info
          # An alert does not end for lack of data. Its value is 0 meanwhile.
          or on (cluster, namespace, pod, node)
          0 * group by (cluster, namespace, pod, node) (pod:throttlewatch_unmeasured:info)
      - record: pod:throttlewatch_owner:info
        expr: |-
          # The workload and the allowed labels of a throttled pod. Two daemons may report it for a moment.
          group by (cluster, namespace, pod, node, workload, workload_kind) (
            topk by (cluster, namespace, pod, node) (1, throttlewatch_pod_info{workload!=""} and on (cluster, namespace, pod, node) pod:throttlewatch_throttled:ratio)
          )
      - record: pod:throttlewatch_alert_labels:info
        expr: |-
          group by (cluster, namespace, pod, node, workload, workload_kind) (
            # A firing alert keeps its labels, since other labels would make it another alert.
            topk by (cluster, namespace, pod, node) (1, ALERTS{alertname="PodCPUThrottled", alertstate="firing"} and on (cluster, namespace, pod, node) pod:throttlewatch_owner:info)
            # After a change of an allowed label, the old alert goes on until the new one fires.
            or on (cluster, namespace, pod, node) (ALERTS{alertname="PodCPUThrottled", alertstate="firing"} or pod:throttlewatch_owner:info)
            # While the owner is unknown, a pending alert keeps its labels, and a new one has none.
            or on (cluster, namespace, pod, node) topk by (cluster, namespace, pod, node) (1, ALERTS{alertname="PodCPUThrottled"})
            or on (cluster, namespace, pod, node) pod:throttlewatch_throttled:ratio
          )
      - record: pod:throttlewatch_replica:info
        expr: |-
          # All replicas of the workloads that alert. A pod without a known workload stands for itself.
          group by (cluster, namespace, pod, node, workload, workload_kind) (throttlewatch_pod_info{workload!=""} and on (cluster, namespace, workload, workload_kind) pod:throttlewatch_owner:info)
          or on (cluster, namespace, pod, node)
          label_replace(group by (cluster, namespace, pod, node) (pod:throttlewatch_throttled:ratio), "workload", "$1", "pod", "(?s)(.*)")
      - record: pod:throttlewatch_worst_limit:cores
        expr: |-
          # The limit that throttles the pod most. Without a container, it is the pod's own.
          max by (cluster, namespace, pod, node, container, advice) (label_replace(throttlewatch_pod_cpu_worst_quota_cores, "container", "$1", "name", "(?s)(.*)"))
          * on (cluster, namespace, pod, node) group_left (workload, workload_kind) topk by (cluster, namespace, pod, node) (1, pod:throttlewatch_replica:info)
      - record: pod:throttlewatch_partial_window:seconds
        expr: |-
          # For how long its daemon has measured, while that is less than the window.
          min by (cluster, namespace, pod, node) (
            (0 * throttlewatch_pod_cpu_throttle_ratio and on (cluster, namespace, pod, node) pod:throttlewatch_throttled:ratio)
            + on (cluster, node, instance) group_left ()
            min by (cluster, node, instance) (throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds)
          )
      - record: pod:throttlewatch_cause:info
        expr: |-
          # Why that limit throttles it.
          group by (cluster, namespace, pod, node, cause) (throttlewatch_pod_cpu_throttle_cause and on (cluster, namespace, pod, node) pod:throttlewatch_worst_limit:cores)
      - record: pod:throttlewatch_delay:seconds
        expr: |-
          # The time that this limit adds to work.
          max by (cluster, namespace, pod, node, container) (throttlewatch_container_cpu_throttle_delay_seconds or throttlewatch_pod_cpu_throttle_delay_seconds) > 0
          and on (cluster, namespace, pod, node, container) pod:throttlewatch_worst_limit:cores
      - record: container:throttlewatch_recommended_limit:cores
        expr: |-
          # What the daemons recommend for each replica's containers, and for the pod's own limit.
          max by (cluster, namespace, pod, node, container) (throttlewatch_container_cpu_recommended_limit_cores or throttlewatch_pod_cpu_recommended_limit_cores)
          * on (cluster, namespace, pod, node) group_left (workload, workload_kind) topk by (cluster, namespace, pod, node) (1, pod:throttlewatch_replica:info)
      - record: container:throttlewatch_hiding_limit:cores
        expr: |-
          # The present limit of those whose demand it hides. Their recommendation is only an upper bound.
          max by (cluster, namespace, pod, node, container) (
            pod:throttlewatch_worst_limit:cores{advice="upper_bound"}
            or throttlewatch_container_cpu_limit_cores unless on (cluster, namespace, pod, node, container) throttlewatch_container_cpu_required_limit_cores
          )
          and on (cluster, namespace, pod, node, container) container:throttlewatch_recommended_limit:cores
      - record: workload:throttlewatch_next_step:cores
        expr: |-
          # Where demand is hidden: three times the present limit, or the upper bound if that is lower.
          max by (cluster, namespace, workload, workload_kind, container) (
            container:throttlewatch_recommended_limit:cores < on (cluster, namespace, pod, node, container) group_left () 3 * container:throttlewatch_hiding_limit:cores
            or on (cluster, namespace, pod, node, container)
            0 * container:throttlewatch_recommended_limit:cores + on (cluster, namespace, pod, node, container) group_left () 3 * container:throttlewatch_hiding_limit:cores
          )
      - record: workload:throttlewatch_measured_need:cores
        expr: |-
          # The highest need that was measured, also of a replica that is no longer throttled.
          max by (cluster, namespace, workload, workload_kind, container) (
            container:throttlewatch_recommended_limit:cores unless on (cluster, namespace, pod, node, container) container:throttlewatch_hiding_limit:cores
            or on (cluster, namespace, pod, node, container)
            throttlewatch_container_cpu_required_limit_cores * on (cluster, namespace, pod, node) group_left (workload, workload_kind) topk by (cluster, namespace, pod, node) (1, pod:throttlewatch_replica:info)
          )
          and on (cluster, namespace, workload, workload_kind, container) container:throttlewatch_recommended_limit:cores
      - record: pod:throttlewatch_advised_limit:cores
        expr: |-
          # The higher of those two, for the container whose limit throttles the pod most.
          group by (cluster, namespace, pod, node, container, workload, workload_kind) (pod:throttlewatch_worst_limit:cores)
          * on (cluster, namespace, workload, workload_kind, container) group_left (step)
          (
            label_replace(
              workload:throttlewatch_next_step:cores unless workload:throttlewatch_next_step:cores < workload:throttlewatch_measured_need:cores + 0.0005,
              "step", "true", "", ""
            )
            or on (cluster, namespace, workload, workload_kind, container) workload:throttlewatch_measured_need:cores
          )
      - record: pod:throttlewatch_advised_pod_limit:cores
        expr: |-
          # The pod's own limit, where it has to rise with that of the container.
          group by (cluster, namespace, pod, node, workload, workload_kind) (pod:throttlewatch_advised_limit:cores{container!=""})
          * on (cluster, namespace, workload, workload_kind) group_left ()
          max by (cluster, namespace, workload, workload_kind) (container:throttlewatch_recommended_limit:cores{container=""})
      - alert: PodCPUThrottled
        expr: |-
          # A pod that is throttled above its threshold, with the labels of its owner.
          max by (cluster, namespace, pod, node) (pod:throttlewatch_throttled:ratio)
          * on (cluster, namespace, pod, node) group_right ()
          group by (cluster, namespace, pod, node, workload, workload_kind) (pod:throttlewatch_alert_labels:info)
        for: "10m"
        keep_firing_for: "5m"
        labels:
          severity: "warning"
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} is throttled by its CPU limit.
          description: |-
            {{ $pod := printf "cluster=%q,namespace=%q,pod=%q" $labels.cluster $labels.namespace $labels.pod -}}
            {{ if eq $value 0.0 }}It was throttled when last measured. throttlewatch on its node has just restarted, or cannot measure it now.{{ else -}}
            {{ with printf "1000 * pod:throttlewatch_worst_limit:cores{%s}" $pod | query }}The {{ first . | value | printf "%.0f" }}m CPU limit of
              {{- with first . | label "container" }} container {{ . }}{{ else }} the pod as a whole{{ end }}{{ else }}A CPU limit{{ end }} was hit in {{ humanizePercentage $value }} of its periods
            {{- with printf "pod:throttlewatch_partial_window:seconds{%s}" $pod | query }} over the {{ first . | value | printf "%.0f" }}s since the daemon started.{{ else }} over the last 5m.{{ end }}
            {{- with printf "pod:throttlewatch_cause:info{%s}" $pod | query }} Cause: {{ first . | label "cause" }}.{{ end }}
            {{- with printf "1000 * pod:throttlewatch_delay:seconds{%s}" $pod | query }} It delays work by {{ first . | value | printf "%.0f" }}ms at the 99th percentile.{{ end }}
            {{- with printf "1000 * pod:throttlewatch_advised_limit:cores{%s}" $pod | query }}{{ $isStep := first . | label "step" }}{{ $limit := first . | value | printf "%.0fm" }} Raise the limit:
              {{- if $isStep }} try {{ $limit }} as a next step, since its demand is hidden.{{ else }} {{ $limit }} should suffice.{{ end }}
              {{- with printf "1000 * pod:throttlewatch_advised_pod_limit:cores{%s}" $pod | query }} The pod's own limit has to rise {{ if $isStep }}too{{ else }}to {{ first . | value | printf "%.0fm" }}{{ end }}.{{ end }}
              {{- if $labels.workload }} throttlewatch plan checks that against the cluster, for all replicas and their peaks.{{ end }}
              {{- if and $isStep (first . | label "container") (not (match "^(|StaticPod|VirtualCluster)$" $labels.workload_kind)) }} To measure its demand on one replica, run: throttlewatch try '{{ printf "%s/%s" (toLower $labels.workload_kind) $labels.workload | reReplaceAll "'" "'\\''" }}' -n '{{ $labels.namespace | reReplaceAll "'" "'\\''" }}'{{ with or $labels.cluster $externalLabels.cluster "" }} --cluster '{{ . | reReplaceAll "'" "'\\''" }}'{{ end }}{{ end }}
            {{- else }}{{ if printf "pod:throttlewatch_cause:info{%s,cause=~'bursty|saturated|pod_quota'}" $pod | query }} No limit can be advised with confidence yet; the command says why.{{ end }}{{ end }}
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
