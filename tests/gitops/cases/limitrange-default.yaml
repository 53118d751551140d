about: The limit that throttles is a LimitRange's default.
running:
  namespace: tenant-prod
  workload: tenant
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/tenant/deployment.yaml, apps/tenant/limitrange.yaml]
expect: {edits: true}
files:
  apps/tenant/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: tenant
      namespace: tenant-prod
    spec:
      selector:
        matchLabels:
          app: tenant
      template:
        metadata:
          labels:
            app: tenant
        spec:
          containers:
            - name: app
              image: registry.example.com/tenant:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  memory: 256Mi
  apps/tenant/limitrange.yaml: |
    apiVersion: v1
    kind: LimitRange
    metadata:
      name: defaults
      namespace: tenant-prod
    spec:
      limits:
        - type: Container
          default:
            cpu: 200m
