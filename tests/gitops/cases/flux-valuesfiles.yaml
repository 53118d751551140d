about: valuesFiles replace the chart's values.yaml, so its HPA target is not the one that runs.
running:
  namespace: refund-prod
  workload: refund
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/refund
  release: refund
  values: [charts/refund/values-prod.yaml, clusters/prod/refund.yaml#spec.values]
  without_default_values: true
expect: {edits: true}
files:
  charts/refund/Chart.yaml: |
    apiVersion: v2
    name: refund
    version: 0.3.0
  charts/refund/templates/autoscaler.yaml: |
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
  charts/refund/templates/deployment.yaml: |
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
              image: registry.example.com/refund:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/refund/values-prod.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 200m
        memory: 256Mi
    autoscaling:
      enabled: true
  charts/refund/values.yaml: |
    resources:
      requests:
        cpu: 50m
        memory: 128Mi
      limits:
        cpu: 100m
        memory: 256Mi
    autoscaling:
      enabled: false
      targetCPU: 40
  clusters/prod/refund.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: refund
      namespace: refund-prod
    spec:
      interval: 10m
      chart:
        spec:
          chart: ./charts/refund
          sourceRef:
            kind: GitRepository
            name: config
            namespace: flux-system
          valuesFiles:
            - ./charts/refund/values-prod.yaml
