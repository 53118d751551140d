about: A $ref path starts at the repository's root. A file of the same relative path lies nearer to the Application,
  and is not used.
running:
  namespace: survey-prod
  workload: survey
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/survey
  release: survey
  values: [values/survey.yaml]
expect:
  edits: true
  untouched: [clusters/prod/values/survey.yaml]
files:
  charts/survey/Chart.yaml: |
    apiVersion: v2
    name: survey
    version: 0.3.0
  charts/survey/templates/autoscaler.yaml: |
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
  charts/survey/templates/deployment.yaml: |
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
              image: registry.example.com/survey:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/survey/values.yaml: |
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
  clusters/prod/survey.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: survey
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: survey-prod
      sources:
        - repoURL: https://git.example.com/shop/config.git
          targetRevision: main
          path: charts/survey
          helm:
            valueFiles:
              - $values/values/survey.yaml
        - repoURL: https://git.example.com/shop/config.git
          targetRevision: main
          ref: values
  clusters/prod/values/survey.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 250m
        memory: 256Mi
    autoscaling:
      enabled: true
      targetCPU: 70
  values/survey.yaml: |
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
