about: A HelmRelease that SOPS encrypted in part.
running:
  namespace: pricing-prod
  workload: pricing
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/pricing
  release: pricing
  values: [clusters/prod/pricing.yaml#spec.values]
expect:
  edits: false
  untouched: [clusters/prod/pricing.yaml]
files:
  charts/pricing/Chart.yaml: |
    apiVersion: v2
    name: pricing
    version: 0.3.0
  charts/pricing/templates/autoscaler.yaml: |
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
  charts/pricing/templates/deployment.yaml: |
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
              image: registry.example.com/pricing:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/pricing/values.yaml: |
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
  clusters/prod/pricing.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: pricing
      namespace: pricing-prod
    spec:
      interval: 10m
      chart:
        spec:
          chart: ./charts/pricing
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
        token: ENC[AES256_GCM,data:XDZTVHXC8/F2RdgfJazBeExd,iv:/M5xNXUgh9NKqW8Xb9yAkno4o+eQO0on7pCUHh8TcpM=,tag:Vo186eKqW3dIq8LZU0YCrA==,type:str]
    sops:
      age:
        - recipient: age1madeup
          enc: |
            made up, not a key
      lastmodified: '2026-03-02T09:00:00Z'
      mac: ENC[AES256_GCM,data:owsMkL8URaLWZIJ2UBQ8J5T0,iv:Br4G5ImeNFqOyq6dz62G6s5LNeDrj7QWFknLg4VuW7A=,tag:FEzWVjqqoJGq8U8xfjgOOg==,type:str]
      encrypted_regex: ^token$
      version: 3.9.4
