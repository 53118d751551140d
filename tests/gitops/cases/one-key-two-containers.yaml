about: One Helm key sizes two containers, and only one is throttled.
running:
  namespace: proxyd-prod
  workload: proxyd
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
  - {name: helper, request: 0.1, limit: 0.15, demand: 0.03, usage: 0.01}
deployed_by:
- helm: charts/proxyd
  release: proxyd
  values: [clusters/proxyd.yaml#spec.values]
expect: {edits: false, names: helper}
files:
  charts/proxyd/Chart.yaml: |
    apiVersion: v2
    name: proxyd
    version: 1.0.0
  charts/proxyd/templates/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: proxyd
      namespace: proxyd-prod
    spec:
      selector:
        matchLabels:
          app: proxyd
      template:
        metadata:
          labels:
            app: proxyd
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources: {{- toYaml .Values.resources | nindent 12 }}
            - name: helper
              image: registry.example.com/helper:1
              resources: {{- toYaml .Values.resources | nindent 12 }}
  charts/proxyd/values.yaml: |
    resources: {}
  clusters/proxyd.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: proxyd
      namespace: proxyd-prod
    spec:
      chart:
        spec:
          chart: ./charts/proxyd
          sourceRef:
            kind: GitRepository
            name: config
      values:
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {cpu: 150m, memory: 192Mi}
