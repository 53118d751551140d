{{- if and .Values.api.enabled .Values.rbac.create }}
{{- $name := include "throttlewatch.fullname" . | quote }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "throttlewatch.labels" (list . dict) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods{{ if (.Values.labels).allow }}, namespaces{{ end }}]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  {{- if include "throttlewatch.events" . }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "throttlewatch.labels" (list . dict) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "throttlewatch.serviceAccountName" . | quote }}
    namespace: {{ include "throttlewatch.namespace" . | quote }}
{{- end }}
