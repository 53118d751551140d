{{- $secrets := include "throttlewatch.secrets" . | fromYaml }}
{{- $scheme := ternary "https" "http" .Values.tlsSecret.enabled }}
{{- $annotations := dict }}
{{- if .Values.prometheus.scrapeAnnotations.enabled }}
  {{- $annotations = dict "prometheus.io/scrape" "true" "prometheus.io/port" "19847" "prometheus.io/scheme" $scheme }}
{{- end }}
{{- if .Values.openshift.scc }}
  {{- $_ := set $annotations "openshift.io/required-scc" (include "throttlewatch.fullname" .) }}
{{- end }}
{{- $recursive := toString .Values.hostPaths.recursiveReadOnly }}
{{- $recursive = or (eq $recursive "true") (and (eq $recursive "auto") (semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version)) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "throttlewatch.metadata" (list . dict) | nindent 2 }}
  {{- /* As a subchart, an upgrade of the release with this chart would delete the rest of it. */}}
  {{- $own := ternary dict (dict "throttlewatch/own-release" "true") (contains "/charts/" .Template.BasePath) }}
  {{- with merge $own (.Values.daemonsetAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "throttlewatch.selectorLabels" . | nindent 6 }}
  updateStrategy:
    type: {{ .Values.updateStrategy.type }}
    {{- if and (eq .Values.updateStrategy.type "RollingUpdate") .Values.updateStrategy.rollingUpdate }}
    rollingUpdate:
      {{- toYaml .Values.updateStrategy.rollingUpdate | nindent 6 }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "throttlewatch.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with mergeOverwrite $annotations (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "throttlewatch.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ .Values.api.enabled }}
      {{- /* A Service's link variables could begin with THROTTLEWATCH_ and be taken for options. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- range $field := list "securityContext" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with include "throttlewatch.affinity" . }}
      affinity:
        {{- . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: throttlewatch
          image: {{ include "throttlewatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "throttlewatch.args" . | trim | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- /* Not an option, so that the same variable in `env` can replace it. */}}
            {{- $cluster := include "throttlewatch.clusterName" .Values }}
            {{- if and $cluster (not (hasKey (.Values.env | default dict) "THROTTLEWATCH_CLUSTER_NAME")) }}
            - name: THROTTLEWATCH_CLUSTER_NAME
              value: {{ include "throttlewatch.literal" $cluster }}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ quote $name }}
              value: {{ include "throttlewatch.literal" $value }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 19847
          {{- range $probe, $path := dict "startupProbe" "/readyz" "readinessProbe" "/readyz" "livenessProbe" "/healthz" }}
          {{ $probe }}:
            httpGet:
              path: {{ $path }}
              port: metrics
              scheme: {{ upper $scheme }}
            {{- with get $.Values $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.containerSecurityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            {{- range $name, $path := dict "cgroup" "/host/sys/fs/cgroup" "container-logs" "/host/var/log/containers" }}
            - name: {{ $name }}
              mountPath: {{ $path }}
              readOnly: true
              {{- /* readOnly alone leaves mounts below writable, as cgroup v1's controllers are. */}}
              {{- if $recursive }}
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
            {{- range $name, $secret := $secrets }}
            - name: {{ $name }}
              mountPath: /etc/throttlewatch/{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        - name: cgroup
          hostPath:
            path: {{ quote .Values.hostPaths.cgroup }}
            type: Directory
        {{- /* Links only. Their targets in /var/log/pods are not mounted, so no log can be read. */}}
        - name: container-logs
          hostPath:
            path: {{ quote .Values.hostPaths.containerLogs }}
            type: Directory
        {{- range $name, $secret := $secrets }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret.name }}
            items:
              {{- range $option, $key := $secret.files }}
              - key: {{ quote $key }}
                path: {{ $option }}
              {{- end }}
        {{- end }}
