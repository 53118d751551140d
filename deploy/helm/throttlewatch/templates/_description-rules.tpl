{{/*
The text of PodCPUThrottled and WorkloadCPUThrottled, and the recording rules with its figures.
They have series only for workloads that alert. Each part takes the dict that _rules.tpl makes.
Text between backquotes is Prometheus's template, not Helm's.
*/}}

{{/* Sets a variable to the matchers for the alert's namespace and labels. Takes (list dict variable label...). */}}
{{- define "throttlewatch.matchers" -}}
{{- $parts := first . -}}
{{- /* A cluster from alerting.labels is on the alert, but maybe not on the series. */ -}}
{{- $labels := concat (ternary (list "cluster") list (empty ($parts.alerting.labels).cluster)) (list $parts.namespace) (slice . 2) -}}
{{ printf `{{ $%s := printf "%s=%%q" $labels.%s -}}` (index . 1) (join "=%q," $labels) (join " $labels." $labels) }}
{{- end -}}

{{/* Needs the pod's matchers in $pod. */}}
{{- define "throttlewatch.description" -}}
{{- $workload := include "throttlewatch.shellWord" `printf "%s/%s" (toLower $labels.workload_kind) $labels.workload` -}}
{{- $try := printf "throttlewatch try %s -n %s%s" $workload (include "throttlewatch.shellWord" (print "$labels." .namespace)) (include "throttlewatch.clusterOption" .values) -}}
{{ `{{ with printf "1000 * pod:throttlewatch_worst_limit:cores{%s}" $pod | query }}The {{ first . | value | printf "%.0f" }}m CPU limit of
  {{- with first . | label "container" }} container {{ . }}{{ else }} the pod as a whole{{ end }}{{ else }}A CPU limit{{ end }} was hit in {{ humanizePercentage $value }} of its periods
{{- with printf "pod:throttlewatch_partial_window:seconds{%s}" $pod | query }} over the {{ first . | value | printf "%.0f" }}s since the daemon started.{{ else }} over the last WINDOW.{{ end }}
{{- with printf "pod:throttlewatch_cause:info{%s}" $pod | query }} Cause: {{ first . | label "cause" }}.{{ end }}
{{- with printf "1000 * pod:throttlewatch_delay:seconds{%s}" $pod | query }} It delays work by {{ first . | value | printf "%.0f" }}ms at the 99th percentile.{{ end }}
{{- with printf "1000 * pod:throttlewatch_advised_limit:cores{%s}" $pod | query }}{{ $isStep := first . | label "step" }}{{ $limit := first . | value | printf "%.0fm" }} Raise the limit:
  {{- if $isStep }} try {{ $limit }} as a next step, since its demand is hidden.{{ else }} {{ $limit }} should suffice.{{ end }}
  {{- with printf "1000 * pod:throttlewatch_advised_pod_limit:cores{%s}" $pod | query }} The pod's own limit has to rise {{ if $isStep }}too{{ else }}to {{ first . | value | printf "%.0fm" }}{{ end }}.{{ end }}
  {{- if $labels.workload }} throttlewatch plan checks that against the cluster, for all replicas and their peaks.{{ end }}
  {{- if and $isStep (first . | label "container") (not (match "^(|StaticPod|VirtualCluster)$" $labels.workload_kind)) }} To measure its demand on one replica, run: TRY{{ end }}
{{- else }}{{ if printf "pod:throttlewatch_cause:info{%s,cause=~'bursty|saturated|pod_quota'}" $pod | query }} No limit can be advised with confidence yet; the command says why.{{ end }}{{ end }}` | replace "WINDOW" .window | replace "TRY" $try }}
{{- end -}}

{{/* The limit is the highest of the replicas, as remedy/live.py joins them. */}}
{{- define "throttlewatch.descriptionRules" -}}
{{- $pod := .pod }}
{{- $workload := .workload }}
{{- $container := print $pod ", container" }}
{{- $daemon := "cluster, node, instance" }}
{{- $ofItsWorkload := printf "* on (%s) group_left (workload, workload_kind) topk by (%s) (1, pod:throttlewatch_replica:info)" $pod $pod -}}
- record: pod:throttlewatch_replica:info
  expr: |-
    # All replicas of the workloads that alert. A pod without a known workload stands for itself.
    group by ({{ $pod }}, workload, workload_kind) (throttlewatch_pod_info{workload!=""} and on ({{ $workload }}) pod:throttlewatch_owner:info)
    or on ({{ $pod }})
    label_replace(group by ({{ $pod }}) (pod:throttlewatch_throttled:ratio), "workload", "$1", "pod", "(?s)(.*)")
- record: pod:throttlewatch_worst_limit:cores
  expr: |-
    # The limit that throttles the pod most. Without a container, it is the pod's own.
    max by ({{ $container }}, advice) (label_replace(throttlewatch_pod_cpu_worst_quota_cores, "container", "$1", "name", "(?s)(.*)"))
    {{ $ofItsWorkload }}
- record: pod:throttlewatch_partial_window:seconds
  expr: |-
    # For how long its daemon has measured, while that is less than the window.
    min by ({{ $pod }}) (
      (0 * throttlewatch_pod_cpu_throttle_ratio and on ({{ $pod }}) pod:throttlewatch_throttled:ratio)
      + on ({{ $daemon }}) group_left ()
      min by ({{ $daemon }}) (throttlewatch_exporter_measured_seconds < throttlewatch_exporter_window_seconds)
    )
- record: pod:throttlewatch_cause:info
  expr: |-
    # Why that limit throttles it.
    group by ({{ $pod }}, cause) (throttlewatch_pod_cpu_throttle_cause and on ({{ $pod }}) pod:throttlewatch_worst_limit:cores)
- record: pod:throttlewatch_delay:seconds
  expr: |-
    # The time that this limit adds to work.
    max by ({{ $container }}) (throttlewatch_container_cpu_throttle_delay_seconds or throttlewatch_pod_cpu_throttle_delay_seconds) > 0
    and on ({{ $container }}) pod:throttlewatch_worst_limit:cores
- record: container:throttlewatch_recommended_limit:cores
  expr: |-
    # What the daemons recommend for each replica's containers, and for the pod's own limit.
    max by ({{ $container }}) (throttlewatch_container_cpu_recommended_limit_cores or throttlewatch_pod_cpu_recommended_limit_cores)
    {{ $ofItsWorkload }}
- record: container:throttlewatch_hiding_limit:cores
  expr: |-
    # The present limit of those whose demand it hides. Their recommendation is only an upper bound.
    max by ({{ $container }}) (
      pod:throttlewatch_worst_limit:cores{advice="upper_bound"}
      or throttlewatch_container_cpu_limit_cores unless on ({{ $container }}) throttlewatch_container_cpu_required_limit_cores
    )
    and on ({{ $container }}) container:throttlewatch_recommended_limit:cores
- record: workload:throttlewatch_next_step:cores
  expr: |-
    # Where demand is hidden: three times the present limit, or the upper bound if that is lower.
    max by ({{ $workload }}, container) (
      container:throttlewatch_recommended_limit:cores < on ({{ $container }}) group_left () 3 * container:throttlewatch_hiding_limit:cores
      or on ({{ $container }})
      0 * container:throttlewatch_recommended_limit:cores + on ({{ $container }}) group_left () 3 * container:throttlewatch_hiding_limit:cores
    )
- record: workload:throttlewatch_measured_need:cores
  expr: |-
    # The highest need that was measured, also of a replica that is no longer throttled.
    max by ({{ $workload }}, container) (
      container:throttlewatch_recommended_limit:cores unless on ({{ $container }}) container:throttlewatch_hiding_limit:cores
      or on ({{ $container }})
      throttlewatch_container_cpu_required_limit_cores {{ $ofItsWorkload }}
    )
    and on ({{ $workload }}, container) container:throttlewatch_recommended_limit:cores
- record: pod:throttlewatch_advised_limit:cores
  expr: |-
    # The higher of those two, for the container whose limit throttles the pod most.
    group by ({{ $container }}, workload, workload_kind) (pod:throttlewatch_worst_limit:cores)
    * on ({{ $workload }}, container) group_left (step)
    (
      label_replace(
        workload:throttlewatch_next_step:cores unless workload:throttlewatch_next_step:cores < workload:throttlewatch_measured_need:cores + 0.0005,
        "step", "true", "", ""
      )
      or on ({{ $workload }}, container) workload:throttlewatch_measured_need:cores
    )
- record: pod:throttlewatch_advised_pod_limit:cores
  expr: |-
    # The pod's own limit, where it has to rise with that of the container.
    group by ({{ $pod }}, workload, workload_kind) (pod:throttlewatch_advised_limit:cores{container!=""})
    * on ({{ $workload }}) group_left ()
    max by ({{ $workload }}) (container:throttlewatch_recommended_limit:cores{container=""})
{{- end -}}
