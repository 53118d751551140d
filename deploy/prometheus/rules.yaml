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
  - name: throttlewatch.pods
    rules:
      - alert: PodCPUThrottled
        expr: |-
          (
            max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio{namespace!~"_unknown|_host"} > 0)
            >
            (
              max by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_throttle_threshold_ratio)
              or
              group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio > 0) * 0.05
            )
          )
          * on (cluster, namespace, pod, node) group_left (workload, workload_kind)
          (
            topk by (cluster, namespace, pod, node) (1, throttlewatch_pod_info{workload!=""})
            or on (cluster, namespace, pod, node)
            group by (cluster, namespace, pod, node) (throttlewatch_pod_cpu_significant_throttle_ratio > 0)
          )
        for: "10m"
        keep_firing_for: "5m"
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} is held back by its CPU limit.
          description: |-
            {{ $pod := printf "cluster=%q,namespace=%q,pod=%q" $labels.cluster $labels.namespace $labels.pod -}}
            {{ with printf "throttlewatch_pod_cpu_worst_quota_cores{%s} * 1000" $pod | query -}}
              The {{ first . | value | printf "%.0f" }}m CPU limit of
              {{- with first . | label "name" }} container {{ . }}{{ else }} the pod as a whole{{ end }}
            {{- else }}A CPU limit{{ end }} ran out in {{ humanizePercentage $value }} of its periods over the last 5m.
            {{- with printf "throttlewatch_pod_cpu_worst_quota_cores{%s}" $pod | query }}
              {{- $level := first . | label "level" }}
              {{- $bound := first . | label "advice" }}
              {{- $quota := printf "%s,container=%q" $pod (first . | label "name") }}
              {{- with printf "throttlewatch_%s_cpu_throttle_cause{%s}" $level $quota | query }} Cause: {{ first . | label "cause" }}.{{ end }}
              {{- with printf "throttlewatch_%s_cpu_recommended_limit_cores{%s} * 1000" $level $quota | query }} Remove the limit, or raise it: {{ first . | value | printf "%.0f" }}m should suffice.
                {{- if $bound }} That is an upper bound: less may do.{{ end }}
                {{- if eq $level "container" }}
                  {{- with printf "throttlewatch_pod_cpu_recommended_limit_cores{%s} * 1000" $pod | query }} The pod's own limit has to rise to {{ first . | value | printf "%.0f" }}m.{{ end }}
                {{- end }}
              {{- end }}
            {{- end }}
          command: |-
            throttlewatch explain '{{ printf "%s/%s" $labels.namespace $labels.pod | reReplaceAll "'" "'\\''" }}'
          runbook_url: "docs/runbooks/PodCPUThrottled.md"
  - name: throttlewatch.exporter
    rules:
      - alert: ThrottlewatchDown
        expr: max by (cluster, node, instance) (up{job=~".*throttlewatch.*"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape throttlewatch at {{ $labels.instance }}.
          description: Throttling on this node goes unseen.
          runbook_url: "docs/runbooks/ThrottlewatchDown.md"
      - alert: ThrottlewatchAbsent
        expr: absent(up{job=~".*throttlewatch.*"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no throttlewatch target.
          description: Throttling in the whole cluster goes unseen.
          runbook_url: "docs/runbooks/ThrottlewatchDown.md"
      - alert: ThrottlewatchStale
        expr: |-
          max by (cluster, node, instance, loop) (
            throttlewatch_exporter_sample_age_seconds{loop="cpu"} > 90
            or throttlewatch_exporter_sample_age_seconds > 900
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: throttlewatch at {{ $labels.instance }} serves old readings.
          description: Its {{ $labels.loop }} loop last finished {{ humanizeDuration $value }} ago.
          runbook_url: "docs/runbooks/ThrottlewatchStale.md"
      - alert: ThrottlewatchAPIUnreachable
        expr: max by (cluster, node, instance) (throttlewatch_exporter_api_up) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: throttlewatch at {{ $labels.instance }} cannot watch pods.
          description: New pods on this node are measured, but raise no alert until their annotations arrive.
          runbook_url: "docs/runbooks/ThrottlewatchAPIUnreachable.md"
      - alert: ThrottlewatchAlertsNotDelivered
        expr: max by (cluster, node, instance) (throttlewatch_exporter_alertmanager_up) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: throttlewatch at {{ $labels.instance }} reaches no Alertmanager.
          description: Its alerts wait in a queue, and nobody is told of throttling on this node.
          runbook_url: "docs/runbooks/ThrottlewatchAlertsNotDelivered.md"
