about: The chart renders its autoscaler only if the cluster has the API.
running:
  namespace: quote-prod
  workload: quote
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/quote
  release: quote
  values: [charts/quote/values-prod.yaml]
  apis: [keda.sh/v1alpha1]
expect: {edits: true}
files:
  charts/quote/Chart.yaml: |
    apiVersion: v2
    name: quote
    version: 0.3.0
  charts/quote/templates/autoscaler.yaml: |
    {{- if and .Values.autoscaling.enabled (.Capabilities.APIVersions.Has "keda.sh/v1alpha1") }}
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata:
      name: {{ .Release.Name }}
    spec:
      scaleTargetRef:
        name: {{ .Release.Name }}
      minReplicaCount: 2
      maxReplicaCount: 9
      triggers:
        - type: cpu
          metricType: Utilization
          metadata:
            value: {{ .Values.autoscaling.targetCPU | quote }}
    {{- end }}
  charts/quote/templates/deployment.yaml: |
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
              image: registry.example.com/quote:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/quote/values-prod.yaml: |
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
  charts/quote/values.yaml: |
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
