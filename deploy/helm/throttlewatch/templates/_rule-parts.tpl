{{/* An alert's labels. Takes (list $newer severity). Prometheus reads their values as templates. */}}
{{- define "throttlewatch.alertLabels" -}}
labels:
  severity: {{ last . | quote }}
  {{- range $name, $value := (first .).labels }}
  {{ quote $name }}: {{ replace "{{" `{{ "{{" }}` $value | toJson }}
  {{- end }}
{{- end -}}

{{/* An alert's link, or nothing. Takes (list $newer page). */}}
{{- define "throttlewatch.runbook" -}}
{{- with (first .).runbookUrl }}
          runbook_url: {{ printf "%s/%s.md" (trimSuffix "/" .) (last $) | toJson }}
{{- end }}
{{- end -}}
