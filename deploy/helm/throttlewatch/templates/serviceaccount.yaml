{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "throttlewatch.serviceAccountName" . | quote }}
  namespace: {{ include "throttlewatch.namespace" . | quote }}
  labels:
    {{- include "throttlewatch.labels" (list . dict) | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
