{{/*
Spares report and plan the history of calm pods; history/suspects.py has the same name and times.
It is one rule, so that the daemons are never recorded as seen while the list of pods has failed.
*/}}
{{- define "throttlewatch.historyRules" -}}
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
{{- end -}}
