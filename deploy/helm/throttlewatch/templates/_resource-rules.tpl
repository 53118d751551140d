{{/* The optional alerts, which are off by default. A muted pod or namespace raises none of them. */}}
{{- define "throttlewatch.resourceRules" -}}
{{- $values := first . -}}
{{- $alerting := $values.alerting -}}
{{- $namespace := $values.prometheusRule.namespaceLabel -}}
{{- $in := printf "%s!~%q" $namespace (join "|" (last .)) -}}
{{- $pod := printf "cluster, %s, pod, node" $namespace -}}
{{- $unlessMuted := printf "unless on (%s) throttlewatch_pod_cpu_throttle_threshold_ratio == 1" $pod -}}
{{- $subject := `{{ with $labels.container }}Container {{ . }} of pod{{ else }}Pod{{ end }} {{ $labels.namespace }}/{{ $labels.pod }}` | replace "namespace" $namespace -}}
{{- if ($alerting.oomKill).enabled }}
{{- $kills := printf "throttlewatch_pod_oom_kills_total{%s}" $in }}
      {{- /* Not increase(): it misses a series that starts at 1, and mistakes a restart of the exporter for kills. */}}
      - alert: PodOOMKilled
        expr: |-
          (
            max by ({{ $pod }}) ({{ $kills }} - min_over_time({{ $kills }}[15m])) > 0
            or
            (
              max by ({{ $pod }}) ({{ $kills }}) > 0
              unless on ({{ $pod }}) last_over_time({{ $kills }}[15m] offset 15m)
              and on (cluster, node) last_over_time(throttlewatch_exporter_build_info[15m] offset 15m)
            )
          )
          {{- include "throttlewatch.withAllowedLabels" (list $values "PodOOMKilled") }}
          {{ $unlessMuted }}
        {{- include "throttlewatch.alertLabels" (list $alerting $alerting.severity) | nindent 8 }}
        annotations:
          summary: {{ printf "%s was OOM-killed." $subject | quote }}
          description: {{ `OOM kills in the last 15 minutes: {{ $value }}.` | quote }}
          {{- include "throttlewatch.runbook" (list $alerting "PodOOMKilled") }}
{{- end }}
{{- if ($alerting.memoryNearLimit).enabled }}
{{- $ratio := $alerting.memoryNearLimit.ratio | default 0.9 }}
      - alert: PodMemoryNearLimit
        expr: |-
          (
            max by ({{ $pod }}, container) (
              throttlewatch_container_memory_working_set_bytes{ {{- $in -}} } / throttlewatch_container_memory_limit_bytes
            ) > {{ $ratio }}
            or on ({{ $pod }})
            max by ({{ $pod }}) (
              throttlewatch_pod_memory_working_set_bytes{ {{- $in -}} } / throttlewatch_pod_memory_limit_bytes
            ) > {{ $ratio }}
          )
          {{- include "throttlewatch.withAllowedLabels" (list $values "PodMemoryNearLimit") }}
          {{ $unlessMuted }}
        for: 15m
        keep_firing_for: 5m
        {{- include "throttlewatch.alertLabels" (list $alerting $alerting.severity) | nindent 8 }}
        annotations:
          summary: {{ printf "%s is close to its memory limit." $subject | quote }}
          description: {{ `Its working set is {{ humanizePercentage $value }} of the limit.` }}
          {{- include "throttlewatch.runbook" (list $alerting "PodMemoryNearLimit") }}
{{- end }}
{{- if ($alerting.memoryHigh).enabled }}
      {{- /* Dropping file cache at memory.high is harmless, and does not show in PSI. */}}
      - alert: PodMemoryThrottled
        expr: |-
          max by ({{ $pod }}, container) (
            rate(throttlewatch_container_memory_high_events_total{ {{- $in -}} }[5m]) > 0
            unless rate(throttlewatch_container_memory_pressure_waiting_seconds_total[5m]) < 0.05
          )
          {{- include "throttlewatch.withAllowedLabels" (list $values "PodMemoryThrottled") }}
          {{ $unlessMuted }}
        for: 10m
        keep_firing_for: 5m
        {{- include "throttlewatch.alertLabels" (list $alerting $alerting.severity) | nindent 8 }}
        annotations:
          summary: {{ printf "%s is throttled at memory.high." $subject | quote }}
          description: |-
            {{ `The kernel slows its allocations.
            {{- with printf "throttlewatch_node_memory_high_livelock_risk{cluster=%q,node=%q} == 1" $labels.cluster $labels.node | query }} On this kernel it can hang there permanently.{{ end }}` }}
          {{- include "throttlewatch.runbook" (list $alerting "PodMemoryThrottled") }}
{{- end }}
{{- if ($alerting.cpuContention).enabled }}
      - alert: PodCPUContention
        expr: |-
          max by ({{ $pod }}) (throttlewatch_container_cpu_throttle_cause{cause="contention", {{ $in }}})
          {{- include "throttlewatch.withAllowedLabels" (list $values "PodCPUContention") }}
          {{ $unlessMuted }}
        for: 15m
        keep_firing_for: 5m
        {{- include "throttlewatch.alertLabels" (list $alerting $alerting.severity) | nindent 8 }}
        annotations:
          summary: {{ printf "%s waits for a CPU because its node is busy." $subject | quote }}
          description: |-
            {{ printf "{{ $cluster := %s -}}" (ternary `printf "cluster=%q," $labels.cluster` `""` (empty ($alerting.labels).cluster)) }}
            {{ `{{ $pod := printf "%snamespace=%q,pod=%q" $cluster $labels.namespace $labels.pod -}}` | replace "namespace" $namespace }}
            {{ `The wait is not caused by a CPU limit.
            {{- with printf "sort_desc(1000 * max by (neighbor_namespace, neighbor_pod) (throttlewatch_container_cpu_noisy_neighbor_cores{%s}))" $pod | query }}
              {{- range . }} Pod {{ label "neighbor_namespace" . }}/{{ label "neighbor_pod" . }} used {{ value . | printf "%.0f" }}m more than its request meanwhile.{{ end }} Change {{ first . | label "neighbor_namespace" }}/{{ first . | label "neighbor_pod" }} first: raise its CPU request to what it uses, or limit it.
            {{- else }} Raise its CPU request.{{ end }}` }}
          command: |-
            {{ include "throttlewatch.explainPod" $values }}
          {{- include "throttlewatch.runbook" (list $alerting "PodCPUContention") }}
{{- end }}
{{- if ($alerting.drift).enabled }}
      - alert: PodCgroupDrift
        expr: |-
          max by ({{ $pod }}, container, setting) (
            throttlewatch_container_cgroup_drift{ {{- $in -}} } or throttlewatch_pod_cgroup_drift{ {{- $in -}} }
          )
          {{- include "throttlewatch.withAllowedLabels" (list $values "PodCgroupDrift") }}
          {{ $unlessMuted }}
        for: 10m
        {{- include "throttlewatch.alertLabels" (list $alerting $alerting.severity) | nindent 8 }}
        annotations:
          summary: {{ printf "%s does not run with the resources that it asks for." $subject | quote }}
          description: {{ `The kernel's {{ $labels.setting }} differs from the pod's spec.` }}
          {{- include "throttlewatch.runbook" (list $alerting "PodCgroupDrift") }}
{{- end }}
{{- end -}}

{{/* Joins labels.allow to an optional alert. Takes (list .Values alertName). */}}
{{- define "throttlewatch.withAllowedLabels" -}}
{{- $values := first . -}}
{{- /* A cluster from alerting.labels is on ALERTS, but maybe not on the series that it joins. */ -}}
{{- $pod := printf "%s%s, pod, node" (ternary "cluster, " "" (empty ($values.alerting.labels).cluster)) $values.prometheusRule.namespaceLabel -}}
{{- with include "throttlewatch.allowedLabels" $values }}
          # The allowed labels. A firing alert keeps its own, and a cgroup outside Kubernetes has none.
          * on ({{ $pod }}) group_left ({{ trimPrefix ", " . }}) topk by ({{ $pod }}) (
            1,
            ALERTS{alertname="{{ last $ }}", alertstate="firing"}
            or on ({{ $pod }}) throttlewatch_pod_info
            or on ({{ $pod }}) group by ({{ $pod }}) (throttlewatch_container_cpu_usage_seconds_total)
          )
{{- end }}
{{- end -}}
