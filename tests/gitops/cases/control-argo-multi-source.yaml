about: A multi-source Application whose values file has no namesake.
running:
  namespace: mailer-prod
  workload: mailer
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/mailer
  release: mailer
  values: [values/mailer.yaml]
expect:
  edits: true
  untouched: [charts/mailer/values.yaml]
files:
  charts/mailer/Chart.yaml: |
    apiVersion: v2
    name: mailer
    version: 0.3.0
  charts/mailer/templates/autoscaler.yaml: |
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
  charts/mailer/templates/deployment.yaml: |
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
              image: registry.example.com/mailer:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/mailer/values.yaml: |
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
  clusters/prod/mailer.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: mailer
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: mailer-prod
      sources:
        - repoURL: https://git.example.com/shop/config.git
          targetRevision: main
          path: charts/mailer
          helm:
            valueFiles:
              - $values/values/mailer.yaml
        - repoURL: https://git.example.com/shop/config.git
          targetRevision: main
          ref: values
  values/mailer.yaml: |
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
