about: An ApplicationSet's parameter sets the limit, above the chart's values.
running:
  namespace: invoice-prod
  workload: invoice
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/invoice
  release: invoice
  values: []
  parameters: clusters/prod/invoice-set.yaml#spec.template.spec.source.helm.parameters
expect: {edits: true}
files:
  charts/invoice/Chart.yaml: |
    apiVersion: v2
    name: invoice
    version: 0.3.0
  charts/invoice/templates/autoscaler.yaml: |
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
  charts/invoice/templates/deployment.yaml: |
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
              image: registry.example.com/invoice:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/invoice/values.yaml: |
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
  clusters/prod/invoice-set.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: ApplicationSet
    metadata:
      name: invoice
      namespace: argocd
    spec:
      generators:
        - list:
            elements:
              - name: prod
      template:
        metadata:
          name: invoice-{{name}}
        spec:
          project: default
          destination:
            name: in-cluster
            namespace: invoice-prod
          source:
            repoURL: https://git.example.com/shop/config.git
            targetRevision: main
            path: charts/invoice
            helm:
              releaseName: invoice
              parameters:
                - name: resources.limits.cpu
                  value: 200m
