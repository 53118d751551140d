about: An operator makes the StatefulSet and its throttled reloader.
running:
  namespace: tariff-prod
  workload: prometheus-tariff
  containers:
  - {name: config-reloader, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
  kind: StatefulSet
deployed_by:
- files: [apps/tariff/prometheus.yaml, apps/tariff/deployment.yaml]
expect: {edits: false}
files:
  apps/tariff/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: operator
      namespace: tariff-prod
    spec:
      selector:
        matchLabels:
          app: operator
      template:
        metadata:
          labels:
            app: operator
        spec:
          containers:
            - name: app
              image: registry.example.com/operator:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/tariff/prometheus.yaml: |
    apiVersion: monitoring.coreos.com/v1
    kind: Prometheus
    metadata:
      name: tariff
      namespace: tariff-prod
    spec:
      replicas: 1
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
        limits:
          cpu: '2'
          memory: 256Mi
