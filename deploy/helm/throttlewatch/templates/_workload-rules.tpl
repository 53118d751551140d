{{/* For alerting.scope=workload. Takes the dict that _rules.tpl makes. */}}
{{- define "throttlewatch.workloadRules" -}}
{{- $namespace := .namespace }}
{{- $workload := .workload }}
{{- $active := `ALERTS{alertname="WorkloadCPUThrottled"}` }}
{{- $firing := `ALERTS{alertname="WorkloadCPUThrottled", alertstate="firing"}` }}
{{- /* By UID, since a StatefulSet's new pod has the name of the old one. */}}
{{- $youngerThan := "(throttlewatch_pod_info unless on (uid) throttlewatch_pod_info offset %s)" }}
{{- $windowAndMore := include "throttlewatch.milliseconds" .window | add 300000 -}}
- record: {{ .replicas }}
  expr: |-
    # The throttled pods that have a workload. A replica keeps its workload while the API is away.
    pod:throttlewatch_throttled:ratio
    * on ({{ .pod }}) group_left ({{ .carried }})
    topk by ({{ .pod }}) (1, pod:throttlewatch_owner:info or on ({{ .pod }}) 0 * {{ .replicas }} + 1)
    # These have no replicas, and alert as pods.
    unless on ({{ .pod }}) throttlewatch_pod_info{workload_kind=~"Pod|StaticPod"}
- record: workload:throttlewatch_rollout:info
  labels: {reason: replica_gone}
  expr: |-
    # A throttled replica has just gone, and there is no new one yet.
    group by ({{ $workload }}) (
      last_over_time({{ .replicas }}[2m]) > 0
      unless on ({{ .pod }}) throttlewatch_pod_info
      unless on ({{ $workload }}) {{ printf $youngerThan "2m" }}
    )
- record: workload:throttlewatch_rollout:info
  labels: {reason: replica_starting}
  expr: |-
    # A new replica is starting, and is not muted.
    group by ({{ $workload }}) (
      {{ printf $youngerThan "2m" }}
      and on ({{ $workload }}) last_over_time({{ .replicas }}[5m])
      unless on ({{ .pod }}) pod:throttlewatch_threshold:ratio == 1
    )
- record: workload:throttlewatch_rollout:info
  labels: {reason: replica_young}
  expr: |-
    # A new replica is above its threshold, but has not had the time to reach the minimum rate.
    group by ({{ $workload }}) (
      {{ printf $youngerThan .window }}
      and on ({{ $workload }}) last_over_time({{ .replicas }}[{{ div $windowAndMore 1000 }}s])
      and on ({{ .pod }}) max by ({{ .pod }}) (throttlewatch_pod_cpu_throttle_ratio > 0) > on ({{ .pod }}) pod:throttlewatch_threshold:ratio
    )
- record: workload:throttlewatch_throttled:ratio
  expr: |-
    # The alert's condition: a replica is throttled.
    max by ({{ $workload }}) ({{ .replicas }})
    or
    # A rollout neither resets nor ends the alert. Its value is 0 meanwhile. A Job's pod just ends.
    0 * group by ({{ $workload }}) (workload:throttlewatch_rollout:info{workload_kind!~"Job|CronJob"} and on ({{ $workload }}) {{ $active }})
- record: workload:throttlewatch_alert_labels:info
  expr: |-
    group by ({{ $workload }}{{ .allowed }}) (
      # The allowed labels of the throttled replicas.
      {{ .replicas }}
      # After a change of one, the old alert goes on until the new one fires.
      or {{ $firing }} unless on ({{ $workload }}) ({{ $firing }} and on ({{ $workload }}{{ .allowed }}) {{ .replicas }})
      # Between two replicas, an alert keeps its labels.
      or {{ $active }} unless on ({{ $workload }}) {{ .replicas }}
    )
- alert: WorkloadCPUThrottled
  expr: |-
    # A workload with a replica that is throttled above its threshold.
    max by ({{ $workload }}) (workload:throttlewatch_throttled:ratio)
    * on ({{ $workload }}) group_right ()
    group by ({{ $workload }}{{ .allowed }}) (workload:throttlewatch_alert_labels:info)
  for: {{ quote .alerting.for }}
  keep_firing_for: {{ quote .alerting.keepFiringFor }}
  {{- include "throttlewatch.alertLabels" (list .alerting .alerting.severity) | nindent 2 }}
  annotations:
    summary: {{ `{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ $labels.workload }} is throttled by its CPU limit.` | replace "namespace" $namespace | quote }}
    description: |-
      {{ include "throttlewatch.matchers" (list . "near") }}
      {{ include "throttlewatch.matchers" (list . "own" "workload" "workload_kind") }}
      {{ printf `{{ $replicas := printf "%s{%%s}" $own -}}` .replicas }}
      {{ `{{ with printf "sort_desc(max by (pod) (%s > 0))" $replicas | query -}}
      {{ $worst := first . | label "pod" }}{{ $pod := printf "%s,pod=%q" $near $worst }}Throttled replicas: {{ len . }}
      {{- with printf "count(group by (pod) (throttlewatch_pod_info{%s} or %s))" $own $replicas | query }} of {{ first . | value | printf "%.0f" }}{{ end }}. The worst is {{ $worst }}.{{ " " -}}` }}
      {{- include "throttlewatch.description" . | nindent 6 }}
      {{ `{{- else }}It was throttled when last measured. Its pods are being replaced, or throttlewatch cannot measure them now.{{ end }}` }}
    command: |-
      throttlewatch explain {{ include "throttlewatch.shellWord" `printf "%s/%s" (toLower $labels.workload_kind) $labels.workload` }} -n {{ include "throttlewatch.shellWord" (print "$labels." $namespace) }}{{ include "throttlewatch.clusterOption" .values }}
    {{- with include "throttlewatch.runbook" (list .alerting "WorkloadCPUThrottled") }}
    {{ trim . }}
    {{- end }}
{{- end -}}
