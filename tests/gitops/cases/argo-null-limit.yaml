about: --limits remove, where the chart has a default limit and Argo CD drops a null in valuesObject.
running:
  namespace: notify-prod
  workload: notify
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.15, usage: 0.05}
arguments: [--limits, remove]
deployed_by:
- helm: charts/notify
  release: notify
  values: [clusters/prod/notify.yaml#spec.source.helm.valuesObject]
  drops_null: true
expect: {edits: false, limit: none}
files:
  charts/notify/Chart.yaml: |
    apiVersion: v2
    name: notify
    version: 0.3.0
  charts/notify/templates/autoscaler.yaml: |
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
  charts/notify/templates/deployment.yaml: |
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
              image: registry.example.com/notify:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/notify/values.yaml: |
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
  clusters/prod/notify.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: notify
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: notify-prod
      source:
        repoURL: https://git.example.com/shop/config.git
        targetRevision: main
        path: charts/notify
        helm:
          valuesObject:
            resources:
              requests:
                cpu: 100m
                memory: 128Mi
              limits:
                cpu: 200m
                memory: 256Mi
