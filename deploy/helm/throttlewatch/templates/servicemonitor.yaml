{{- if .Values.prometheus.monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "throttlewatch.selectedMetadata" (list . "serviceMonitor" .Values.prometheus.monitor) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames:
      - {{ include "throttlewatch.namespace" . | quote }}
  selector:
    matchLabels:
      {{- include "throttlewatch.selectorLabels" . | nindent 6 }}
  endpoints:
    - {{ include "throttlewatch.endpoint" (list . .Values.prometheus.monitor) | indent 6 | trim }}
{{- end }}
