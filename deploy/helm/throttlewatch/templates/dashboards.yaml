{{- if .Values.dashboards.enabled }}
{{- $values := .Values.dashboards }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := printf "%s-%s" (include "throttlewatch.fullname" $) (base $path | trimSuffix ".json") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ $values.namespace | default (include "throttlewatch.namespace" $) | quote }}
  labels:
    {{- include "throttlewatch.labels" (list $ (dict $values.label $values.labelValue)) | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar writes every chart's keys into one folder, so a bare "node.json" could clash. */}}
  {{ $name }}.json: {{ regexReplaceAll `\bnamespace\b` ($.Files.Get $path) $.Values.prometheusRule.namespaceLabel | toJson }}
{{- end }}
{{- end }}
