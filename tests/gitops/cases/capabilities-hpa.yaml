about: The chart renders its autoscaler only if the cluster has the API.
running:
  namespace: feed-prod
  workload: feed
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/feed
  release: feed
  values: [charts/feed/values-prod.yaml]
  apis: [autoscaling/v2/HorizontalPodAutoscaler]
expect: {edits: true}
files:
  charts/feed/Chart.yaml: |
    apiVersion: v2
    name: feed
    version: 0.3.0
  charts/feed/templates/autoscaler.yaml: |
    {{- if and .Values.autoscaling.enabled (.Capabilities.APIVersions.Has "autoscaling/v2/HorizontalPodAutoscaler") }}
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
  charts/feed/templates/deployment.yaml: |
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
              image: registry.example.com/feed:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/feed/values-prod.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 200m
        memory: 256Mi
    autoscaling:
      enabled: true
      targetCPU: 70
  charts/feed/values.yaml: |
    resources:
      requests:
        cpu: 50m
        memory: 128Mi
      limits:
        cpu: 100m
        memory: 256Mi
    autoscaling:
      enabled: false
      targetCPU: 80
