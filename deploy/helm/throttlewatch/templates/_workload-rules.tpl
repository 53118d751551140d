{{/* For alerting.scope=workload. Takes the dict that _rules.tpl makes. */}}
{{- define "throttlewatch.workloadRules" -}}
{{- $namespace := .namespace }}
{{- $workload := replace "pod, node" "workload, workload_kind" .pod }}
{{- $firing := printf `(%s and on (%s) ALERTS{alertname="WorkloadCPUThrottled", alertstate="firing"})` .replicas $workload }}
{{- $plain := "throttlewatch_pod_cpu_throttle_ratio" }}
{{- $ownThreshold := "throttlewatch_pod_cpu_throttle_threshold_ratio" }}
{{- /* By UID, since a StatefulSet's new pod has the name of the old one. */}}
{{- $youngerThan := "(throttlewatch_pod_info unless on (uid) throttlewatch_pod_info offset %s)" }}
{{- $windowAndMore := include "throttlewatch.milliseconds" .window | add 300000 -}}
- record: {{ .replicas }}
  expr: |-
    {{- include "throttlewatch.throttledPods" (merge (dict "active" .replicas "firing" $firing) .) | nindent 4 }}
    # A replica keeps its workload while the API is away.
    * on ({{ .pod }}) group_left (workload, workload_kind)
    (
      {{ .owner }}
      or on ({{ .pod }})
      topk by ({{ .pod }}) (1, {{ .replicas }})
    )
    # These have no replicas, and alert as pods.
    unless on ({{ .pod }}) throttlewatch_pod_info{workload_kind=~"Pod|StaticPod"}
- alert: WorkloadCPUThrottled
  expr: |-
    max by ({{ $workload }}) ({{ .replicas }})
    or
    # A rollout neither resets nor ends the alert. Its value is 0 meanwhile. A Job's pod just ends.
    0 * group by ({{ $workload }}) (
      ALERTS{alertname="WorkloadCPUThrottled", workload_kind!~"Job|CronJob"}
      and on ({{ $workload }}) (
        # A throttled replica has just gone, and there is no new one yet.
        last_over_time({{ .replicas }}[2m]) > 0
        unless on ({{ .pod }}) throttlewatch_pod_info
        unless on ({{ $workload }}) {{ printf $youngerThan "2m" }}
        or
        # A new replica is starting.
        {{ printf $youngerThan "2m" }}
        and on ({{ $workload }}) last_over_time({{ .replicas }}[5m])
        unless on ({{ .pod }}) {{ $ownThreshold }} == 1
        or
        # A new replica is above its threshold, but has not had the time to reach the minimum rate.
        {{ printf $youngerThan .window }}
        and on ({{ $workload }}) last_over_time({{ .replicas }}[{{ div $windowAndMore 1000 }}s])
        and on ({{ .pod }}) (
          max by ({{ .pod }}) ({{ $plain }} > 0)
          >
          (
            max by ({{ .pod }}) ({{ $ownThreshold }})
            or
            group by ({{ .pod }}) ({{ $plain }} > 0) * {{ .alerting.threshold }}
          )
        )
      )
    )
  for: {{ quote .alerting.for }}
  keep_firing_for: {{ quote .alerting.keepFiringFor }}
  {{- include "throttlewatch.alertLabels" (list .alerting .alerting.severity) | nindent 2 }}
  annotations:
    summary: {{ `{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} is throttled by its CPU limit.` | replace "namespace" $namespace | quote }}
    description: |-
      {{- include "throttlewatch.near" . | nindent 6 }}
      {{ `{{ $own := printf "%s,workload=%q,workload_kind=%q" $near $labels.workload $labels.workload_kind -}}` }}
      {{ printf `{{ $replicas := printf "%s{%%s}" $own -}}` .replicas }}
      {{ `{{ with printf "sort_desc(max by (pod) (%s > 0))" $replicas | query -}}
      {{ $worst := first . | label "pod" -}}
      {{ $pod := printf "%s,pod=%q" $near $worst -}}
      Throttled replicas: {{ len . }}
      {{- with printf "count(group by (pod) (throttlewatch_pod_info{%s} or %s))" $own $replicas | query }} of {{ first . | value | printf "%.0f" }}{{ end }}. The worst is {{ $worst }}.{{ " " -}}` }}
      {{- include "throttlewatch.limitAndAdvice" . | nindent 6 }}
      {{ `{{- else -}}
        It was throttled when last measured. Its pods are being replaced, or throttlewatch cannot measure them now.
      {{- end }}` }}
    command: |-
      throttlewatch explain {{ include "throttlewatch.shellWord" `printf "%s/%s" (toLower $labels.workload_kind) $labels.workload` }} -n {{ include "throttlewatch.shellWord" (print "$labels." $namespace) }}{{ include "throttlewatch.clusterOption" .values }}
    {{- with include "throttlewatch.runbook" (list .alerting "WorkloadCPUThrottled") }}
    {{ trim . }}
    {{- end }}
{{- end -}}
