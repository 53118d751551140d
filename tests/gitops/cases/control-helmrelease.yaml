about: A Flux HelmRelease with inline values.
running:
  namespace: ledger-prod
  workload: ledger
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/ledger
  release: ledger
  values: [clusters/prod/ledger.yaml#spec.values]
expect:
  edits: true
  untouched: [charts/ledger/values.yaml]
files:
  charts/ledger/Chart.yaml: |
    apiVersion: v2
    name: ledger
    version: 0.3.0
  charts/ledger/templates/autoscaler.yaml: |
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
  charts/ledger/templates/deployment.yaml: |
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
              image: registry.example.com/ledger:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/ledger/values.yaml: |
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
  clusters/prod/ledger.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: ledger
      namespace: ledger-prod
    spec:
      interval: 10m
      chart:
        spec:
          chart: ./charts/ledger
          sourceRef:
            kind: GitRepository
            name: config
            namespace: flux-system
      values:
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
