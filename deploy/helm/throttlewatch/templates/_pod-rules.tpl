{{/*
PodCPUThrottled, and the recording rules that it reads. daemon/alerting/condition.py says the same,
and a test holds the two equal. Each part takes the dict that _rules.tpl makes.
Text between backquotes is Prometheus's template, not Helm's.
*/}}

{{- define "throttlewatch.podAlert" -}}
- alert: PodCPUThrottled
  expr: |-
    # A pod that is throttled above its threshold, with the labels of its owner.
    max by ({{ .pod }}) (pod:throttlewatch_throttled:ratio)
    * on ({{ .pod }}) group_right ()
    group by ({{ .pod }}, {{ .carried }}) (pod:throttlewatch_alert_labels:info)
    {{- if eq .alerting.scope "workload" }}
    # Its workload alerts for it.
    unless on ({{ .pod }}) {{ .replicas }}
    {{- end }}
  for: {{ quote .alerting.for }}
  keep_firing_for: {{ quote .alerting.keepFiringFor }}
  {{- include "throttlewatch.alertLabels" (list .alerting .alerting.severity) | nindent 2 }}
  annotations:
    summary: {{ `Pod {{ $labels.namespace }}/{{ $labels.pod }} is throttled by its CPU limit.` | replace "namespace" .namespace }}
    description: |-
      {{ include "throttlewatch.matchers" (list . "pod" "pod") }}
      {{ `{{ if eq $value 0.0 }}It was throttled when last measured. throttlewatch on its node has just restarted, or cannot measure it now.{{ else -}}` }}
      {{- include "throttlewatch.description" . | nindent 6 }}
      {{ `{{- end }}` }}
    command: |-
      {{ include "throttlewatch.explainPod" .values }}
    {{- with include "throttlewatch.runbook" (list .alerting "PodCPUThrottled") }}
    {{ trim . }}
    {{- end }}
{{- end -}}

{{- define "throttlewatch.conditionRules" -}}
{{- $pod := .pod }}
{{- $daemon := "cluster, node, instance" }}
{{- $significant := "throttlewatch_pod_cpu_significant_throttle_ratio" }}
{{- $plain := "throttlewatch_pod_cpu_throttle_ratio" }}
{{- $wasThrottled := "last_over_time(throttlewatch_pod_cpu_worst_quota_cores[%s])" }}
{{- $firing := `ALERTS{alertname="PodCPUThrottled", alertstate="firing"}` }}
{{- $byWorkload := eq .alerting.scope "workload" -}}
- record: pod:throttlewatch_significant:ratio
  expr: |-
    # The ratio of each pod that reaches the minimum throttling rate, outside muted namespaces.
    max by ({{ $pod }}) ({{ $significant }}{ {{- .namespace }}!~{{ join "|" .silent | quote }}} > 0)
- record: pod:throttlewatch_threshold:ratio
  expr: |-
    # The pod's own threshold, which is 1 if it is muted. Otherwise the default.
    max by ({{ $pod }}) (throttlewatch_pod_cpu_throttle_threshold_ratio)
    or
    group by ({{ $pod }}) ({{ $plain }} > 0 or {{ $significant }} > 0) * {{ .alerting.threshold }}
- record: pod:throttlewatch_alert:firing
  expr: |-
    # 1 if the pod's alert was firing at the last evaluation, and 0 if it was pending.
    group by ({{ $pod }}) ({{ $firing }})
    {{- if $byWorkload }}
    or group by ({{ $pod }}) ({{ .replicas }} and on ({{ .workload }}) ALERTS{alertname="WorkloadCPUThrottled", alertstate="firing"})
    or 0 * group by ({{ $pod }}) ({{ .replicas }})
    {{- end }}
    or 0 * group by ({{ $pod }}) (ALERTS{alertname="PodCPUThrottled"})
- record: pod:throttlewatch_annotations_unknown:info
  expr: |-
    # The API server has not delivered the annotations of this pod, so its threshold may be any.
    group by ({{ $pod }}) (throttlewatch_pod_info{workload=""} and on ({{ $daemon }}) throttlewatch_exporter_api_up)
- record: pod:throttlewatch_unmeasured:info
  labels: {reason: daemon_started}
  expr: |-
    # Its daemon has just started. In a fifth of the window, even a throttled pod can read 0.
    pod:throttlewatch_alert:firing >= bool 0
    and on ({{ $pod }}) (
      ({{ $plain }} or {{ printf $wasThrottled "7m" }})
      and on ({{ $daemon }}) throttlewatch_exporter_measured_seconds < 0.2 * throttlewatch_exporter_window_seconds
    )
- record: pod:throttlewatch_unmeasured:info
  labels: {reason: window_not_full}
  expr: |-
    # Its daemon's window is not full, and the part that it has measured is above the threshold.
    pod:throttlewatch_alert:firing >= bool 0
    and on ({{ $pod }}) (
      max by ({{ $pod }}) (
        {{ $plain }} > 0
        and on ({{ $daemon }}) throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds
      )
      > on ({{ $pod }}) (0 * pod:throttlewatch_annotations_unknown:info or pod:throttlewatch_threshold:ratio)
    )
- record: pod:throttlewatch_unmeasured:info
  labels: {reason: daemon_down}
  expr: |-
    # Its daemon is down. A firing alert waits 6 minutes for it.
    # A pending one waits 2 minutes, or 6 if the daemon has come back before.
    pod:throttlewatch_alert:firing >= bool 0
    and on ({{ $pod }}) (
      (
        {{ printf $wasThrottled "2m" }}
        or {{ printf $wasThrottled "6m" }} and on ({{ $pod }}) pod:throttlewatch_alert:firing == 1
        or {{ printf $wasThrottled "6m" }} and on ({{ $daemon }}) changes(throttlewatch_exporter_start_time_seconds[30m]) > 0
      )
      and on ({{ $daemon }}) last_over_time(up{job=~".*throttlewatch.*"}[1m])
      unless on ({{ $daemon }}) throttlewatch_exporter_build_info
    )
- record: pod:throttlewatch_unmeasured:info
  labels: {reason: out_of_sight}
  expr: |-
    # Its alert fires, and its counters cannot be read, or for up to an hour its daemon has lost it.
    pod:throttlewatch_alert:firing == 1
    and on ({{ $pod }}) (
      throttlewatch_pod_cpu_unreadable
      or
      {{ printf $wasThrottled "1h" }}
      and on ({{ $daemon }}) throttlewatch_exporter_blind{reason=~"no_pod_cgroups|no_pod_names"} == 1
      unless on ({{ $pod }}) throttlewatch_pod_info
    )
- record: pod:throttlewatch_throttled:ratio
  expr: |-
    # The alert's condition: the pod is above its threshold.
    pod:throttlewatch_significant:ratio > pod:throttlewatch_threshold:ratio
    # Or its alert fires and it is still throttled, while its threshold is unknown.
    or on ({{ $pod }})
    pod:throttlewatch_significant:ratio and pod:throttlewatch_alert:firing == 1 and pod:throttlewatch_annotations_unknown:info
    # An alert does not end for lack of data. Its value is 0 meanwhile.
    or on ({{ $pod }})
    0 * group by ({{ $pod }}) (pod:throttlewatch_unmeasured:info)
- record: pod:throttlewatch_owner:info
  expr: |-
    # The workload and the allowed labels of a throttled pod. Two daemons may report it for a moment.
    group by ({{ $pod }}, {{ .carried }}) (
      topk by ({{ $pod }}) (1, throttlewatch_pod_info{workload!=""} and on ({{ $pod }}) pod:throttlewatch_throttled:ratio)
    )
- record: pod:throttlewatch_alert_labels:info
  expr: |-
    group by ({{ $pod }}, {{ .carried }}) (
      # A firing alert keeps its labels, since other labels would make it another alert.
      topk by ({{ $pod }}) (1, {{ $firing }} and on ({{ $pod }}{{ .allowed }}) pod:throttlewatch_owner:info)
      # After a change of an allowed label, the old alert goes on until the new one fires.
      or on ({{ $pod }}) ({{ $firing }} or pod:throttlewatch_owner:info)
      # While the owner is unknown, a pending alert keeps its labels, and a new one has none.
      or on ({{ $pod }}) topk by ({{ $pod }}) (1, ALERTS{alertname="PodCPUThrottled"})
      or on ({{ $pod }}) pod:throttlewatch_throttled:ratio
    )
{{- end -}}
