{{- if include "throttlewatch.prometheusRule" . }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "throttlewatch.selectedMetadata" (list . "rule" .Values.prometheusRule) | nindent 2 }}
spec:
  {{- include "throttlewatch.rules" . | nindent 2 }}
{{- end }}
