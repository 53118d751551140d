about: Argo CD's override file in the chart's folder sets the limit.
running:
  namespace: signup-prod
  workload: signup
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/signup
  release: signup
  values: [charts/signup/prod.yaml]
  parameters: charts/signup/.argocd-source-signup.yaml#helm.parameters
expect: {edits: true}
files:
  charts/signup/.argocd-source-signup.yaml: |
    helm:
      parameters:
        - name: resources.limits.cpu
          value: 200m
  charts/signup/Chart.yaml: |
    apiVersion: v2
    name: signup
    version: 0.3.0
  charts/signup/prod.yaml: |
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
  charts/signup/templates/autoscaler.yaml: |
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
  charts/signup/templates/deployment.yaml: |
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
              image: registry.example.com/signup:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/signup/values.yaml: |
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
  clusters/prod/signup.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: signup
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: signup-prod
      source:
        repoURL: https://git.example.com/shop/config.git
        targetRevision: main
        path: charts/signup
        helm:
          valueFiles:
            - prod.yaml
