{{/*
The one source of the rules: `make rules` writes deploy/prometheus/rules.yaml from it.
Text between backquotes is Prometheus's template, not Helm's.
*/}}
{{- define "throttlewatch.rules" -}}
{{- $alerting := .Values.alerting -}}
{{- $namespace := .Values.prometheusRule.namespaceLabel -}}
{{- /* Naming the labels drops the exporter's own, and leaves no duplicates for a join to meet. */ -}}
{{- $pod := printf "cluster, %s, pod, node" $namespace -}}
{{- $ratio := "throttlewatch_pod_cpu_significant_throttle_ratio" -}}
{{- $owner := printf `topk by (%s) (1, throttlewatch_pod_info{workload!=""})` $pod -}}
{{- $silent := concat (list "_unknown") (ternary list (list "_host") $alerting.hostCgroups) ($alerting.excludeNamespaces | default list) -}}
groups:
  - name: throttlewatch.records
    rules:
      - record: namespace_workload:{{ $ratio }}:max
        expr: |-
          max by (cluster, {{ $namespace }}, workload, workload_kind) (
            max by ({{ $pod }}) ({{ $ratio }})
            * on ({{ $pod }}) group_left (workload, workload_kind)
            {{ $owner }}
          )
      - record: namespace_workload:throttlewatch_throttled_pods:count
        expr: |-
          sum by (cluster, {{ $namespace }}, workload, workload_kind) (
            (max by ({{ $pod }}) ({{ $ratio }}) > bool {{ $alerting.threshold }})
            * on ({{ $pod }}) group_left (workload, workload_kind)
            {{ $owner }}
          )
      - record: namespace:{{ $ratio }}:max
        expr: max by (cluster, {{ $namespace }}) ({{ $ratio }})
      - record: namespace:throttlewatch_throttled_pods:count
        expr: |-
          sum by (cluster, {{ $namespace }}) (
            max by ({{ $pod }}) ({{ $ratio }}) > bool {{ $alerting.threshold }}
          )
  {{- include "throttlewatch.historyRules" . | nindent 2 }}
{{- if eq $alerting.mode "rules" }}
  - name: throttlewatch.pods
    rules:
      {{- /* A cluster from alerting.labels is on ALERTS, but maybe not on the series that it joins. */}}
      {{- $pod := ternary $pod (trimPrefix "cluster, " $pod) (empty ($alerting.labels).cluster) }}
      {{- $allowed := include "throttlewatch.allowedLabels" .Values }}
      {{- $parts := dict
        "values" .Values "alerting" $alerting "namespace" $namespace "silent" $silent "window" .Values.sample.window
        "pod" $pod "workload" (replace "pod, node" "workload, workload_kind" $pod)
        "allowed" $allowed "carried" (print "workload, workload_kind" $allowed)
        "replicas" "namespace_workload_pod:throttlewatch_throttled_replica:ratio" }}
      {{- include "throttlewatch.conditionRules" $parts | nindent 6 }}
      {{- include "throttlewatch.descriptionRules" $parts | nindent 6 }}
      {{- if eq $alerting.scope "workload" }}
      {{- include "throttlewatch.workloadRules" $parts | nindent 6 }}
      {{- end }}
      {{- include "throttlewatch.podAlert" $parts | nindent 6 }}
{{- end }}
{{- if ne $alerting.mode "none" }}
{{- with include "throttlewatch.resourceRules" (list .Values $silent) }}
  - name: throttlewatch.resources
    rules:
      {{- . }}
{{- end }}
  - name: throttlewatch.exporter
    rules:
      - alert: ThrottlewatchDown
        expr: max by (cluster, node, instance) (up{job=~".*throttlewatch.*"}) == 0
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `Prometheus cannot scrape throttlewatch at {{ $labels.instance }}.` }}
          description: Throttling on this node goes unseen.
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchDown") }}
      - alert: ThrottlewatchAbsent
        expr: absent(up{job=~".*throttlewatch.*"})
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: Prometheus has no throttlewatch target.
          description: Throttling in the whole cluster goes unseen.
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchDown") }}
      - alert: ThrottlewatchStale
        expr: |-
          max by (cluster, node, instance, loop) (
            throttlewatch_exporter_sample_age_seconds{loop="cpu"} > 90
            or throttlewatch_exporter_sample_age_seconds > 900
            or throttlewatch_exporter_loop_heartbeat_overdue_seconds > 90
          )
        for: 5m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch at {{ $labels.instance }} has a loop that is stuck.` }}
          description: {{ `Its {{ $labels.loop }} loop has made no progress for {{ humanizeDuration $value }}.` }}
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchStale") }}
      - alert: ThrottlewatchFailing
        expr: |-
          max by (cluster, node, instance, loop) (
            increase(throttlewatch_exporter_loop_failures_total[10m]) > 0
            and increase(throttlewatch_exporter_loop_failures_total[30m]) >= 3
          )
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch at {{ $labels.instance }} has a loop that keeps failing.` }}
          description: {{ `Part of the work of its {{ $labels.loop }} loop is not done. The other loops go on.` }}
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchFailing") }}
      - alert: ThrottlewatchBlind
        expr: max by (cluster, node, instance, reason) (throttlewatch_exporter_blind) == 1
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch at {{ $labels.instance }} runs, but can miss throttling.` }}
          description: |-
            {{ `{{ if eq $labels.reason "no_pod_cgroups" }}It does not see the cgroups of the node's pods. Check its cgroup mount.
            {{- else if eq $labels.reason "wrong_node" }}The pods that it measures are not those listed for its node. Check --node-name.
            {{- else if eq $labels.reason "no_pod_names" }}No pod has a name. Check its access to the API server, and its mount of the log links.
            {{- else }}It cannot read the CPU counters or limits of some pods. Its log names the files.{{ end }}` }}
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchBlind") }}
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
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch on {{ or $labels.node $labels.instance }} keeps restarting.` }}
          description: {{ `It restarted {{ $value }} times in the last hour. Each restart loses its window, its advice and the alerts that it was about to push.` }}
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchRestarting") }}
      - alert: ThrottlewatchAPIUnreachable
        expr: max by (cluster, node, instance) (throttlewatch_exporter_api_up) == 0
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch at {{ $labels.instance }} cannot watch pods.` }}
          description: New pods on this node are measured, but their annotations are unknown. Their alerts wait up to {{ $alerting.annotationWait }} for them.
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchAPIUnreachable") }}
      - alert: ThrottlewatchAlertsNotDelivered
        expr: max by (cluster, node, instance) (throttlewatch_exporter_alertmanager_up) == 0
        for: 15m
        {{- include "throttlewatch.alertLabels" (list $alerting "warning") | nindent 8 }}
        annotations:
          summary: {{ `throttlewatch at {{ $labels.instance }} reaches no Alertmanager.` }}
          description: Its alerts wait in a queue, and nobody is told of throttling on this node.
          {{- include "throttlewatch.runbook" (list $alerting "ThrottlewatchAlertsNotDelivered") }}
{{- end }}
{{- end -}}
