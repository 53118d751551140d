{{/* The kubelet expands $(VAR) in args and env, and reads $$ as $. */}}
{{- define "throttlewatch.literal" -}}
{{- toString . | replace "$" "$$" | toJson -}}
{{- end -}}

{{- define "throttlewatch.args" -}}
{{- $alerting := .Values.alerting -}}
{{- $args := list
  "serve"
  "--web.listen-address=:19847"
  "--path.cgroup=/host/sys/fs/cgroup"
  "--path.container-logs=/host/var/log/containers"
  (print "--sample.interval=" .Values.sample.interval)
  (print "--sample.window=" .Values.sample.window)
  (printf "--alert.threshold=%v" $alerting.threshold)
  (printf "--alert.min-rate=%v" $alerting.minRate)
  (print "--alert.for=" $alerting.for)
  (print "--alert.keep-firing-for=" $alerting.keepFiringFor)
  (print "--alert.annotation-wait=" $alerting.annotationWait)
  (print "--alert.severity=" $alerting.severity) -}}
{{- with $alerting.runbookUrl }}
  {{- $args = append $args (print "--alert.runbook-url=" .) }}
{{- end }}
{{- range $alerting.excludeNamespaces }}
  {{- $args = append $args (print "--alert.exclude-namespace=" .) }}
{{- end }}
{{- if $alerting.hostCgroups }}
  {{- /* The default, auto, hides them on a machine with pods, which leaves nothing to alert on. */}}
  {{- $args = concat $args (list "--host-cgroups=always" "--alert.host-cgroups") }}
{{- end }}
{{- if not .Values.api.enabled }}
  {{- $args = append $args "--no-api" }}
{{- end }}
{{- if not (include "throttlewatch.events" .) }}
  {{- $args = append $args "--no-events" }}
{{- end }}
{{- with (.Values.labels).allow }}
  {{- $args = append $args (print "--labels.allow=" (join "," .)) }}
{{- end }}
{{- if .Values.metrics.lean }}
  {{- $args = append $args "--metrics.lean" }}
{{- end }}
{{- if .Values.web.metricsOnly }}
  {{- $args = append $args "--web.metrics-only" }}
{{- end }}
{{- if eq $alerting.mode "push" }}
  {{- range .Values.alertmanager.urls }}
    {{- $args = append $args (print "--alertmanager.url=" .) }}
  {{- end }}
  {{- range $name, $value := mergeOverwrite dict ($alerting.labels | default dict) (.Values.alertmanager.labels | default dict) }}
    {{- $args = append $args (printf "--alertmanager.label=%s=%s" $name $value) }}
  {{- end }}
  {{- $args = append $args (print "--alertmanager.resend-interval=" .Values.alertmanager.resendInterval) }}
  {{- with .Values.alertmanager.basicAuth.username }}
    {{- $args = append $args (print "--alertmanager.username=" .) }}
  {{- end }}
{{- end }}
{{- range $volume, $secret := include "throttlewatch.secrets" . | fromYaml }}
  {{- range $option, $key := $secret.files }}
    {{- $args = append $args (printf "--%s=/etc/throttlewatch/%s/%s" $option $volume $option) }}
  {{- end }}
{{- end }}
{{- range concat $args (.Values.extraArgs | default list) }}
- {{ include "throttlewatch.literal" . }}
{{- end }}
{{- end -}}

{{/* Secrets to mount, by volume name. `files` maps an option to the key that it reads. */}}
{{- define "throttlewatch.secrets" -}}
{{- with .Values.tlsSecret }}
{{- if .enabled }}
web-tls:
  name: {{ quote .secretName }}
  files:
    web.tls-cert-file: {{ quote .certItem }}
    web.tls-key-file: {{ quote .keyItem }}
{{- end }}
{{- end }}
{{- if eq .Values.alerting.mode "push" }}
{{- with .Values.alertmanager }}
{{- if .bearerToken.secretName }}
alertmanager-token:
  name: {{ quote .bearerToken.secretName }}
  files:
    alertmanager.bearer-token-file: {{ quote .bearerToken.key }}
{{- end }}
{{- if .basicAuth.secretName }}
alertmanager-password:
  name: {{ quote .basicAuth.secretName }}
  files:
    alertmanager.password-file: {{ quote .basicAuth.key }}
{{- end }}
{{- if .tls.secretName }}
alertmanager-tls:
  name: {{ quote .tls.secretName }}
  files:
    {{- with .tls.caItem }}
    alertmanager.ca-file: {{ quote . }}
    {{- end }}
    {{- if .tls.certItem }}
    alertmanager.cert-file: {{ quote .tls.certItem }}
    alertmanager.key-file: {{ quote .tls.keyItem }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
