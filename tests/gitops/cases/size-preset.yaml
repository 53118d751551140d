about: The chart takes its resources from a named size, unless `resources` is set, which then replaces all of them.
running:
  namespace: cache-prod
  workload: cache
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
deployed_by:
- helm: charts/cache
  release: cache
  values: [clusters/cache.yaml#spec.values]
expect:
  edits: true
  keeps: [app.limits.memory, app.requests.memory, app.limits.ephemeral-storage]
files:
  charts/cache/Chart.yaml: |
    apiVersion: v2
    name: cache
    version: 1.0.0
  charts/cache/templates/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: cache
      namespace: cache-prod
    spec:
      selector:
        matchLabels:
          app: cache
      template:
        metadata:
          labels:
            app: cache
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                {{- if .Values.resources }}
                {{- toYaml .Values.resources | nindent 12 }}
                {{- else if eq .Values.size "tiny" }}
                requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 40Mi}
                limits: {cpu: 150m, memory: 192Mi, ephemeral-storage: 1Gi}
                {{- end }}
  charts/cache/values.yaml: |
    size: tiny
    resources: {}
  clusters/cache.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: cache
      namespace: cache-prod
    spec:
      chart:
        spec:
          chart: ./charts/cache
          sourceRef:
            kind: GitRepository
            name: config
      values:
        size: tiny
