{{/*
What PodCPUThrottled and WorkloadCPUThrottled share. Each takes the dict that _rules.tpl makes.
Text between backquotes is Prometheus's template, not Helm's.
*/}}

{{/* The pods that meet the condition. .active and .firing select those that did so before. */}}
{{- define "throttlewatch.throttledPods" -}}
{{- $alerting := .alerting }}
{{- $pod := .pod }}
{{- $active := .active }}
{{- $firing := .firing }}
{{- $ratio := "throttlewatch_pod_cpu_significant_throttle_ratio" }}
{{- $plain := "throttlewatch_pod_cpu_throttle_ratio" }}
{{- $daemon := "cluster, node, instance" }}
{{- $wasThrottled := "last_over_time(throttlewatch_pod_cpu_worst_quota_cores[%s])" }}
{{- $significant := printf "%s{%s!~%s} > 0" $ratio .namespace (join "|" .silent | quote) }}
{{- $ownThreshold := printf "max by (%s) (throttlewatch_pod_cpu_throttle_threshold_ratio)" $pod }}
{{- $noSpec := printf `(throttlewatch_pod_info{workload=""} and on (%s) throttlewatch_exporter_api_up)` $daemon }}
{{- $measured := "throttlewatch_exporter_measured_seconds" }}
{{- $window := "throttlewatch_exporter_window_seconds" -}}
(
  # Above its threshold.
  max by ({{ $pod }}) ({{ $significant }})
  >
  (
    {{ $ownThreshold }}
    or
    group by ({{ $pod }}) ({{ $ratio }} > 0) * {{ $alerting.threshold }}
  )
  or
  # Firing and still throttled, while the API has not delivered its annotations.
  max by ({{ $pod }}) ({{ $significant }})
  and on ({{ $pod }}) {{ $firing }}
  and on ({{ $pod }}) {{ $noSpec }}
  or
  # An alert does not end for lack of data. Its value is 0 meanwhile.
  0 * group by ({{ $pod }}) (
    # Its daemon has just started.
    {{ $active }}
    and on ({{ $pod }}) (
      ({{ $plain }} or {{ printf $wasThrottled "7m" }})
      and on ({{ $daemon }}) {{ $measured }} < 0.2 * {{ $window }}
    )
    or
    # Its daemon is away. A pending alert waits 2 minutes, or 6 if it has come back before.
    {{ $active }}
    and on ({{ $pod }}) (
      (
        {{ printf $wasThrottled "6m" }}
        and on ({{ $pod }}) ({{ $firing }} or {{ printf $wasThrottled "2m" }})
        or
        {{ printf $wasThrottled "6m" }}
        and on ({{ $daemon }}) changes(throttlewatch_exporter_start_time_seconds[30m]) > 0
      )
      and on ({{ $daemon }}) last_over_time(up{job=~".*throttlewatch.*"}[1m])
      unless on ({{ $daemon }}) throttlewatch_exporter_build_info
    )
    or
    # Its daemon's window is not full, and the part that it has measured is throttled.
    {{ $active }}
    and on ({{ $pod }}) (
      max by ({{ $pod }}) ({{ $plain }} > 0 and on ({{ $daemon }}) {{ $measured }} < {{ $window }})
      >
      (
        0 * group by ({{ $pod }}) ({{ $noSpec }})
        or
        {{ $ownThreshold }}
        or
        group by ({{ $pod }}) ({{ $plain }} > 0) * {{ $alerting.threshold }}
      )
    )
    or
    # Its counters cannot be read, or for up to an hour its daemon has lost sight of it.
    {{ $firing }}
    and on ({{ $pod }}) (
      throttlewatch_pod_cpu_unreadable
      or
      {{ printf $wasThrottled "1h" }}
      and on ({{ $daemon }}) throttlewatch_exporter_blind{reason=~"no_pod_cgroups|no_pod_names"} == 1
      unless on ({{ $pod }}) throttlewatch_pod_info
    )
  )
)
{{- end -}}

{{/* Sets $near, the matchers for the alert's cluster and namespace. */}}
{{- define "throttlewatch.near" -}}
{{- /* A cluster from alerting.labels is on ALERTS, but maybe not on the series that it joins. */ -}}
{{ printf "{{ $cluster := %s -}}" (ternary `printf "cluster=%q," $labels.cluster` `""` (empty (.alerting.labels).cluster)) }}
{{ `{{ $near := printf "%snamespace=%q" $cluster $labels.namespace -}}` | replace "namespace" .namespace }}
{{- end -}}

{{/*
The limit, the cause and the advice. Needs $near, and the pod's matchers in $pod.
The limit is the highest of the replicas, as remedy/live.py joins them: a step of three times the
present limit where demand is hidden, and otherwise what the profile asks for.
*/}}
{{- define "throttlewatch.limitAndAdvice" -}}
{{ `{{ with printf "throttlewatch_pod_cpu_worst_quota_cores{%s} * 1000" $pod | query -}}
  The {{ first . | value | printf "%.0f" }}m CPU limit of
  {{- with first . | label "name" }} container {{ . }}{{ else }} the pod as a whole{{ end }}
{{- else }}A CPU limit{{ end }} was hit in {{ humanizePercentage $value }} of its periods over the
{{- with printf "min(throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds and on (cluster, node, instance) throttlewatch_pod_cpu_throttle_ratio{%s})" $pod | query }} {{ first . | value | printf "%.0f" }}s since the daemon started
{{- else }}` }} last {{ .window }}{{ `{{ end }}` }}.
{{ `{{- with printf "throttlewatch_pod_cpu_worst_quota_cores{%s}" $pod | query }}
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
{{- end }}` }}
{{- end -}}
