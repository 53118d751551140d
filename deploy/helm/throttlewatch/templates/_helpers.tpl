{{- define "throttlewatch.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "throttlewatch.fullname" -}}
{{- $name := include "throttlewatch.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $joined .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "throttlewatch.namespace" -}}
{{- default .Release.Namespace .Values.namespaceOverride -}}
{{- end -}}

{{- define "throttlewatch.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "throttlewatch.fullname" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{/* The name is fixed, because scrape configs and the docs find the pods by it. */}}
{{- define "throttlewatch.selectorLabels" -}}
app.kubernetes.io/name: throttlewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes (list $ extraLabels). Selector labels win, so that no value can orphan the pods. */}}
{{- define "throttlewatch.labels" -}}
{{- $root := first . -}}
{{- $standard := dict
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_")
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $selector := include "throttlewatch.selectorLabels" $root | fromYaml -}}
{{- mergeOverwrite $standard ($root.Values.commonLabels | default dict) (last . | default dict) $selector | toYaml -}}
{{- end -}}

{{/* Takes (list $ overrides), which may hold `namespace` and `additionalLabels`. */}}
{{- define "throttlewatch.metadata" -}}
{{- $root := first . -}}
{{- $own := last . -}}
name: {{ include "throttlewatch.fullname" $root | quote }}
namespace: {{ $own.namespace | default (include "throttlewatch.namespace" $root) | quote }}
labels:
  {{- include "throttlewatch.labels" (list $root $own.additionalLabels) | nindent 2 }}
{{- end -}}

{{- define "throttlewatch.image" -}}
{{- with .Values.image -}}
{{- with .registry }}{{ . }}/{{ end }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes .Values. Without a name of its own, the cluster has the one in the alerts' labels. */}}
{{- define "throttlewatch.clusterName" -}}
{{- $pushed := ternary (.alertmanager.labels).cluster "" (eq .alerting.mode "push") -}}
{{- .clusterName | default $pushed | default (.alerting.labels).cluster | default "" -}}
{{- end -}}

{{/* The next three give "true" or nothing. */}}
{{- define "throttlewatch.events" -}}
{{- if and .Values.api.enabled .Values.events.enabled }}true{{ end -}}
{{- end -}}

{{- define "throttlewatch.podMonitor" -}}
{{- $ways := .Values.prometheus -}}
{{- $wanted := toString $ways.podMonitor.enabled -}}
{{- $other := or $ways.monitor.enabled $ways.scrapeAnnotations.enabled -}}
{{- $found := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor" -}}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") $found (not $other)) }}true{{ end -}}
{{- end -}}

{{- define "throttlewatch.prometheusRule" -}}
{{- $wanted := toString .Values.prometheusRule.enabled -}}
{{- $found := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule" -}}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") $found) }}true{{ end -}}
{{- end -}}

{{/* One scrape endpoint, alike in both monitors. Takes (list $ monitorValues). */}}
{{- define "throttlewatch.endpoint" -}}
{{- $root := first . -}}
{{- $monitor := last . -}}
{{- $tls := $root.Values.tlsSecret -}}
port: metrics
path: /metrics
scheme: {{ ternary "https" "http" $tls.enabled }}
honorLabels: true
{{- with $monitor.interval }}
interval: {{ quote . }}
{{- end }}
{{- with $monitor.scrapeTimeout }}
scrapeTimeout: {{ quote . }}
{{- end }}
{{- if $monitor.tlsConfig }}
tlsConfig:
  {{- toYaml $monitor.tlsConfig | nindent 2 }}
{{- else if $tls.enabled }}
tlsConfig:
  serverName: {{ $tls.serverName | default (printf "%s.%s.svc" (include "throttlewatch.fullname" $root) (include "throttlewatch.namespace" $root)) | quote }}
  {{- with $tls.caItem }}
  ca:
    secret:
      name: {{ quote $tls.secretName }}
      key: {{ quote . }}
  {{- end }}
{{- end }}
relabelings:
  - action: replace
    sourceLabels: [__meta_kubernetes_pod_node_name]
    targetLabel: node
  {{- /* Unlike the pod's address, the node's name keeps series whole when the exporter is replaced. */}}
  - action: replace
    sourceLabels: [__meta_kubernetes_pod_node_name]
    targetLabel: instance
  - action: replace
    replacement: throttlewatch
    targetLabel: job
  {{- /* honorLabels settles only clashes: a series without one of these would get the exporter's. */}}
  - action: labeldrop
    regex: namespace|pod|container|service|endpoint
  {{- with $monitor.relabelings }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $monitor.metricRelabelings }}
metricRelabelings:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Terms are alternatives, so each one has to keep the pods off nodes that have no cgroups. */}}
{{- define "throttlewatch.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- if .Values.excludeVirtualNodes -}}
  {{- $real := list
    (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
    (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) -}}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $nodes := $affinity.nodeAffinity | default dict -}}
  {{- $terms := (get $nodes $required | default dict).nodeSelectorTerms -}}
  {{- range $term := $terms -}}
    {{- /* An empty term matches no node, and must not come to match all. */ -}}
    {{- if or $term.matchExpressions $term.matchFields -}}
      {{- $_ := set $term "matchExpressions" (concat ($term.matchExpressions | default list) $real) -}}
    {{- end -}}
  {{- end -}}
  {{- $terms = $terms | default (list (dict "matchExpressions" $real)) -}}
  {{- $_ := set $affinity "nodeAffinity" (set $nodes $required (dict "nodeSelectorTerms" $terms)) -}}
{{- end -}}
{{- with $affinity }}{{ toYaml . }}{{ end -}}
{{- end -}}
