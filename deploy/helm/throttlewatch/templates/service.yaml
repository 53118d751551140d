{{- if .Values.prometheus.monitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "throttlewatch.metadata" (list . dict) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "throttlewatch.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 19847
      targetPort: metrics
{{- end }}
