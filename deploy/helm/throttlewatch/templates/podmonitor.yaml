{{- if include "throttlewatch.podMonitor" . }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "throttlewatch.selectedMetadata" (list . "podMonitor" .Values.prometheus.podMonitor) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames:
      - {{ include "throttlewatch.namespace" . | quote }}
  selector:
    matchLabels:
      {{- include "throttlewatch.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - {{ include "throttlewatch.endpoint" (list . .Values.prometheus.podMonitor) | indent 6 | trim }}
{{- end }}
