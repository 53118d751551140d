about: helmfile sets the request and the limit above the values file.
running:
  namespace: catalog-prod
  workload: catalog
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/catalog
  release: catalog
  values: [values/catalog.yaml, helmfile.yaml#releases.0.values.1]
expect: {edits: true}
files:
  charts/catalog/Chart.yaml: |
    apiVersion: v2
    name: catalog
    version: 0.3.0
  charts/catalog/templates/autoscaler.yaml: |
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
  charts/catalog/templates/deployment.yaml: |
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
              image: registry.example.com/catalog:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/catalog/values.yaml: |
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
  helmfile.yaml: |
    releases:
      - name: catalog
        namespace: catalog-prod
        chart: ./charts/catalog
        values:
          - values/catalog.yaml
          - resources:
              requests:
                cpu: 100m
              limits:
                cpu: 200m
  values/catalog.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 300m
        memory: 256Mi
    autoscaling:
      enabled: true
      targetCPU: 70
