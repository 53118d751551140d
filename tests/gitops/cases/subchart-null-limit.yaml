about: --limits remove, where the limit is a subchart's default.
running:
  namespace: gauge-prod
  workload: gauge
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.15, usage: 0.05}
arguments: [--limits, remove]
deployed_by:
- helm: umbrella
  release: gauge
  values: []
expect: {edits: false, limit: none}
files:
  umbrella/Chart.yaml: |
    apiVersion: v2
    name: stack
    version: 1.0.0
    dependencies:
      - name: gauge
        version: "*"
  umbrella/charts/gauge/Chart.yaml: |
    apiVersion: v2
    name: gauge
    version: 0.3.0
  umbrella/charts/gauge/templates/autoscaler.yaml: |
    {{- if .Values.autoscaling.enabled }}
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: {{ .Release.Name }}
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: {{ .Release.Name }}
      minReplicas: 2
      maxReplicas: 9
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: {{ .Values.autoscaling.targetCPU | default 70 }}
    {{- end }}
  umbrella/charts/gauge/templates/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .Release.Name }}
    spec:
      selector:
        matchLabels:
          app: {{ .Release.Name }}
      template:
        metadata:
          labels:
            app: {{ .Release.Name }}
        spec:
          containers:
            - name: app
              image: registry.example.com/gauge:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  umbrella/charts/gauge/values.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 200m
        memory: 256Mi
    autoscaling:
      enabled: false
      targetCPU: 70
  umbrella/values.yaml: |
    gauge:
      autoscaling:
        enabled: false
