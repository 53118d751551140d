about: $values is another repository, which is not among the files. It sets the request and the limit that run;
  the chart's values.yaml is overridden.
running:
  namespace: coupon-prod
  workload: coupon
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/coupon
  release: coupon
  values: [clusters/prod/coupon.yaml#spec.sources.0.helm.valuesObject]
expect:
  edits: false
  untouched: [charts/coupon/values.yaml]
files:
  charts/coupon/Chart.yaml: |
    apiVersion: v2
    name: coupon
    version: 0.3.0
  charts/coupon/templates/autoscaler.yaml: |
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
  charts/coupon/templates/deployment.yaml: |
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
              image: registry.example.com/coupon:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/coupon/values.yaml: |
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
  clusters/prod/coupon.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: coupon
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: coupon-prod
      sources:
        - repoURL: https://git.example.com/shop/config.git
          targetRevision: main
          path: charts/coupon
          helm:
            valueFiles:
              - $values/values.yaml
        - repoURL: https://git.example.com/other/settings.git
          targetRevision: main
          ref: values
