{{/*
`helm upgrade --reuse-values` brings the old release's defaults, and none of this chart's. So each
value that was added or changed after the first release is read here, with its default.
*/}}
{{- define "throttlewatch.newerValues" -}}
{{- $alerting := .Values.alerting -}}
{{- $pushed := ternary (.Values.alertmanager.labels).cluster "" (eq $alerting.mode "push") -}}
clusterName: {{ .Values.clusterName | default $pushed | default ($alerting.labels).cluster | default "" | toJson }}
annotationWait: {{ $alerting.annotationWait | default "15m" | quote }}
scope: {{ $alerting.scope | default "pod" | quote }}
severity: {{ $alerting.severity | default "warning" | quote }}
labels: {{ $alerting.labels | default dict | toJson }}
{{- /* The first release's default is a relative path, which leads nowhere from an alert. */}}
runbookUrl: {{ ternary "" $alerting.runbookUrl (eq $alerting.runbookUrl "docs/runbooks") | quote }}
namespaceLabel: {{ .Values.prometheusRule.namespaceLabel | default "namespace" | quote }}
lean: {{ (.Values.metrics).lean | default false }}
scc: {{ (.Values.openshift).scc | default false }}
excludeVirtualNodes: {{ ne (toString .Values.excludeVirtualNodes) "false" }}
{{- end -}}
