{{- if .Values.openshift.scc }}
{{- $name := include "throttlewatch.fullname" . | quote }}
{{- /* OpenShift's own hostmount-anyuid constraints allow root, and list no seccomp profile. */}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ $name }}
  labels:
    {{- include "throttlewatch.labels" (list . dict) | nindent 4 }}
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
runAsUser:
  type: MustRunAsNonRoot
seLinuxContext:
  type: RunAsAny
fsGroup:
  type: RunAsAny
supplementalGroups:
  type: RunAsAny
seccompProfiles: [runtime/default]
volumes: [hostPath, projected, secret]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $own := include "throttlewatch.metadata" (list . dict) | fromYaml }}
  {{- $_ := set $own "name" (print $own.name "-scc") }}
  {{- toYaml $own | nindent 2 }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [{{ $name }}]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $own | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $own.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "throttlewatch.serviceAccountName" . | quote }}
    namespace: {{ include "throttlewatch.namespace" . | quote }}
{{- end }}
