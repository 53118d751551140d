{{/*
`helm upgrade --reuse-values` brings the old release's defaults, and none of this chart's. A new
value is required here and not in values.schema.json, whose message could not name the way to upgrade.
*/}}
{{- define "throttlewatch.requireValues" -}}
{{- range $path := list "metrics" "alerting.scope" "alerting.annotationWait" "alerting.severity" "prometheusRule.namespaceLabel" "openshift" "excludeVirtualNodes" }}
  {{- $value := $.Values }}
  {{- range $key := splitList "." $path }}
    {{- if not (hasKey $value $key) }}
      {{- fail (printf "the value %s is missing; upgrade with --reset-then-reuse-values instead of --reuse-values, and do not set it to null" $path) }}
    {{- end }}
    {{- $value = get $value $key }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Values that are each well formed, which values.schema.json sees to, but contradict each other. */}}
{{- define "throttlewatch.validate" -}}
{{- $push := eq .Values.alerting.mode "push" }}
{{- range $name := list "oomKill" "memoryNearLimit" "memoryHigh" "cpuContention" "drift" }}
  {{- if and (index $.Values.alerting $name | default dict).enabled (eq $.Values.alerting.mode "none") }}
    {{- fail (printf "alerting.%s can never fire with alerting.mode=none; choose rules or push" $name) }}
  {{- end }}
{{- end }}
{{- if and (eq .Values.alerting.scope "workload") (ne .Values.alerting.mode "rules") }}
  {{- fail "alerting.scope=workload needs alerting.mode=rules, since a daemon sees only its own node; in push mode, group by workload in Alertmanager as docs/alerts.md shows" }}
{{- end }}
{{- range $name := list "memoryNearLimit" "memoryHigh" "drift" }}
  {{- if and (index $.Values.alerting $name | default dict).enabled $.Values.metrics.lean }}
    {{- fail (printf "alerting.%s can never fire with metrics.lean, which leaves its series out; turn one of them off" $name) }}
  {{- end }}
{{- end }}
{{- if and (.Values.alerting.drift).enabled (not .Values.api.enabled) }}
  {{- fail "alerting.drift needs the pods' specs; set api.enabled=true" }}
{{- end }}
{{- if and (.Values.labels).allow (not .Values.api.enabled) }}
  {{- fail "labels.allow needs the pods' labels; set api.enabled=true" }}
{{- end }}
{{- $taken := concat (keys (.Values.alerting.labels | default dict)) (keys (.Values.alertmanager.labels | default dict)) }}
{{- range include "throttlewatch.allowedLabels" .Values | splitList ", " | compact }}
  {{- if has . $taken }}
    {{- fail (printf "labels.allow would set %s a second time; remove one of the two" .) }}
  {{- end }}
  {{- $taken = append $taken . }}
{{- end }}
{{- /* As in the daemon's demand/namespaces.py: the syntax that Python and RE2 read alike. */}}
{{- $syntax := `^\^?([(|]|[-)]\??|([A-Za-z0-9_.]|\\d|\[\^?([a-z]-[a-z]|[0-9]-[0-9]|[a-z0-9_])+-?\])([*+?]|\{(0|[1-9][0-9]?)(,(0|[1-9][0-9]?)?)?\})?)*\$?$` }}
{{- range .Values.alerting.excludeNamespaces }}
  {{- /* With an empty alternative, any expression that compiles matches. */}}
  {{- if not (and (regexMatch $syntax .) (regexMatch (print . "|") "")) }}
    {{- fail (printf "alerting.excludeNamespaces: %q is not a namespace or a supported regular expression; write it like ci-.* or team-(a|b)-[0-9]+" .) }}
  {{- end }}
{{- end }}
{{- range $name, $_ := .Values.alerting.labels }}
  {{- if eq $name "severity" }}
    {{- fail "alerting.labels.severity has a value of its own; set alerting.severity" }}
  {{- end }}
  {{- $own := list "alertname" "alertstate" "namespace" "exported_namespace" "pod" "container" "workload" "workload_kind" "node" "instance" "loop" "reason" "setting" }}
  {{- if or (has $name $own) (hasPrefix "__" $name) }}
    {{- fail (printf "alerting.labels.%s is a label that the alerts set themselves; choose another name" $name) }}
  {{- end }}
{{- end }}
{{- with .Values.alertmanager }}
  {{- if and $push (not .urls) }}
    {{- fail "alerting.mode=push has nowhere to push; list every Alertmanager replica in alertmanager.urls" }}
  {{- end }}
  {{- if and .urls (not $push) }}
    {{- fail "alertmanager.urls is used only with alerting.mode=push; set that mode or remove the URLs" }}
  {{- end }}
  {{- range $name, $_ := .labels }}
    {{- if has $name (list "alertname" "namespace" "pod" "workload" "workload_kind" "node") }}
      {{- fail (printf "alertmanager.labels.%s is a label that the alert sets itself; choose another name" $name) }}
    {{- end }}
  {{- end }}
  {{- $resend := include "throttlewatch.milliseconds" .resendInterval | int64 }}
  {{- if or (lt $resend 1000) (gt $resend 3600000) }}
    {{- fail "alertmanager.resendInterval is out of range; use 1s to 1h" }}
  {{- end }}
  {{- if and .bearerToken.secretName .basicAuth.secretName }}
    {{- fail "alertmanager.bearerToken and alertmanager.basicAuth are both set; keep one" }}
  {{- end }}
  {{- if ne (empty .basicAuth.username) (empty .basicAuth.secretName) }}
    {{- fail "alertmanager.basicAuth needs both username and secretName" }}
  {{- end }}
  {{- if or (ne (empty .tls.certItem) (empty .tls.keyItem)) (and .tls.certItem (not .tls.secretName)) }}
    {{- fail "a client certificate in alertmanager.tls needs all of secretName, certItem and keyItem" }}
  {{- end }}
  {{- if and .tls.secretName (not .tls.caItem) (not .tls.certItem) }}
    {{- fail "alertmanager.tls reads nothing from its Secret; set caItem, or certItem and keyItem" }}
  {{- end }}
{{- end }}

{{- $pods := include "throttlewatch.podMonitor" . }}
{{- $ways := list }}
{{- if $pods }}{{ $ways = append $ways "prometheus.podMonitor" }}{{ end }}
{{- if .Values.prometheus.monitor.enabled }}{{ $ways = append $ways "prometheus.monitor" }}{{ end }}
{{- if .Values.prometheus.scrapeAnnotations.enabled }}{{ $ways = append $ways "prometheus.scrapeAnnotations" }}{{ end }}
{{- if gt (len $ways) 1 }}
  {{- fail (printf "%s would scrape every pod twice; enable only one" (join " and " $ways)) }}
{{- end }}

{{- with .Values.tlsSecret }}
  {{- if and .enabled (not .secretName) }}
    {{- fail "tlsSecret.enabled needs tlsSecret.secretName, a Secret with the certificate and its key" }}
  {{- end }}
  {{- if and .secretName (not .enabled) }}
    {{- fail "tlsSecret.secretName is set but TLS is off; set tlsSecret.enabled=true or remove the name" }}
  {{- end }}
{{- end }}

{{- if and .Values.api.enabled .Values.rbac.create (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
  {{- fail "rbac.create would let the namespace's default account read every pod; set serviceAccount.name or serviceAccount.create" }}
{{- end }}

{{- if and .Values.openshift.scc (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
  {{- fail "openshift.scc would let the namespace's default account mount host paths; set serviceAccount.name or serviceAccount.create" }}
{{- end }}

{{- if hasKey (.Values.env | default dict) "NODE_NAME" }}
  {{- fail "env.NODE_NAME would make every pod watch the same node; remove it" }}
{{- end }}

{{- range $way := list "podMonitor" "monitor" }}
  {{- with get $.Values.prometheus $way }}
    {{- $every := include "throttlewatch.milliseconds" .interval | int64 }}
    {{- if and .interval (gt (include "throttlewatch.milliseconds" .scrapeTimeout | int64) $every) }}
      {{- fail (printf "prometheus.%s.scrapeTimeout is longer than its interval, so the operator would ignore the monitor; shorten it" $way) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $name := list "for" "keepFiringFor" "annotationWait" }}
  {{- if gt (include "throttlewatch.milliseconds" (get $.Values.alerting $name) | int64) 31622400000 }}
    {{- fail (printf "alerting.%s is out of range; use 0s to 366d" $name) }}
  {{- end }}
{{- end }}

{{- $interval := include "throttlewatch.milliseconds" .Values.sample.interval | int64 }}
{{- $window := include "throttlewatch.milliseconds" .Values.sample.window | int64 }}
{{- if or (lt $interval 10) (gt $interval 60000) }}
  {{- fail "sample.interval is out of range; use 10ms to 1m" }}
{{- end }}
{{- if or (lt $window 100) (gt $window 86400000) }}
  {{- fail "sample.window is out of range; use 100ms to 1d" }}
{{- end }}
{{- if lt $window $interval }}
  {{- fail "sample.window is shorter than sample.interval; lengthen it" }}
{{- end }}
{{- end -}}

{{- define "throttlewatch.milliseconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 "d" 86400000 -}}
{{- $total := 0 -}}
{{- range regexFindAll "[0-9]+[a-z]+" . -1 -}}
  {{- $total = add $total (mul (regexFind "[0-9]+" . | atoi) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- $total -}}
{{- end -}}
