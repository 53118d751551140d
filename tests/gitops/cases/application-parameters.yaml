about: An Application's parameter sets the limit, above its values file.
running:
  namespace: stock-prod
  workload: stock
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/stock
  release: stock
  values: [charts/stock/prod.yaml]
  parameters: clusters/prod/stock.yaml#spec.source.helm.parameters
expect: {edits: true}
files:
  charts/stock/Chart.yaml: |
    apiVersion: v2
    name: stock
    version: 0.3.0
  charts/stock/prod.yaml: |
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
  charts/stock/templates/autoscaler.yaml: |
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
  charts/stock/templates/deployment.yaml: |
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
              image: registry.example.com/stock:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/stock/values.yaml: |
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
  clusters/prod/stock.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: stock
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: stock-prod
      source:
        repoURL: https://git.example.com/shop/config.git
        targetRevision: main
        path: charts/stock
        helm:
          valueFiles:
            - prod.yaml
          parameters:
            - name: resources.limits.cpu
              value: 200m
