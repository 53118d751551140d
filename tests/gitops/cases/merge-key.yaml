about: Helm values that reach two containers through a merge key.
running:
  namespace: digestor-prod
  workload: digestor
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
  - {name: helper, request: 0.1, limit: 0.15, demand: 0.03, usage: 0.01}
deployed_by:
- helm: charts/digestor
  release: digestor
  values: [clusters/digestor.yaml#spec.values]
expect:
  edits: true
  keeps: [helper, app.limits.memory]
files:
  charts/digestor/Chart.yaml: |
    apiVersion: v2
    name: digestor
    version: 1.0.0
  charts/digestor/templates/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: digestor
      namespace: digestor-prod
    spec:
      selector:
        matchLabels:
          app: digestor
      template:
        metadata:
          labels:
            app: digestor
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources: {{- toYaml .Values.server.resources | nindent 12 }}
            - name: helper
              image: registry.example.com/helper:1
              resources: {{- toYaml .Values.helper.resources | nindent 12 }}
  charts/digestor/values.yaml: |
    server: {resources: {}}
    helper: {resources: {}}
  clusters/digestor.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: digestor
      namespace: digestor-prod
    spec:
      chart:
        spec:
          chart: ./charts/digestor
          sourceRef:
            kind: GitRepository
            name: config
      values:
        common: &common
          resources:
            requests: {cpu: 100m, memory: 128Mi}   # agreed sizes
            limits: {cpu: 150m, memory: 192Mi}

        server:
          <<: *common

        helper:
          <<: *common
