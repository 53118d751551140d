{{/* An alert's labels. Takes (list .Values.alerting severity). Prometheus reads their values as templates. */}}
{{- define "throttlewatch.alertLabels" -}}
labels:
  severity: {{ last . | quote }}
  {{- range $name, $value := (first .).labels }}
  {{ quote $name }}: {{ replace "{{" `{{ "{{" }}` $value | toJson }}
  {{- end }}
{{- end -}}

{{/* An alert's link, or nothing. Takes (list .Values.alerting page). */}}
{{- define "throttlewatch.runbook" -}}
{{- with (first .).runbookUrl }}
          runbook_url: {{ printf "%s/%s.md" (trimSuffix "/" .) (last $) | toJson }}
{{- end }}
{{- end -}}

{{/* Prometheus's template for one word of a shell command. Takes the pipeline that gives its text. */}}
{{- define "throttlewatch.shellWord" -}}
'{{ printf `{{ %s | reReplaceAll "'" "'\\''" }}` . }}'
{{- end -}}

{{/* The option that names an alert's cluster, if it has a name. Takes .Values. */}}
{{- define "throttlewatch.clusterOption" -}}
{{- /* A cluster in alerting.labels replaces the series' own. */ -}}
{{- $others := ternary "or $labels.cluster $externalLabels.cluster " "" (empty (.alerting.labels).cluster) -}}
{{ printf "{{ with %s%s }}" $others (include "throttlewatch.clusterName" . | toJson) }} --cluster {{ include "throttlewatch.shellWord" "." }}{{ "{{ end }}" }}
{{- end -}}

{{/* The command that explains an alert's pod. Takes .Values. */}}
{{- define "throttlewatch.explainPod" -}}
{{- $name := printf `printf "%%s/%%s" $labels.%s $labels.pod` .prometheusRule.namespaceLabel -}}
throttlewatch explain {{ include "throttlewatch.shellWord" $name }}{{ include "throttlewatch.clusterOption" . }}
{{- end -}}

{{/* labels.allow as labels of series, each after a comma. Takes .Values. The daemon's kube/model/labels.py spells them alike. */}}
{{- define "throttlewatch.allowedLabels" -}}
{{- range (.labels).allow }}, label_{{ regexReplaceAll "[^A-Za-z0-9_]" . "_" }}{{ end -}}
{{- end -}}
