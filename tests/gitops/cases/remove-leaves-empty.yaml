about: --limits remove, where the CPU limit is the only limit.
running:
  namespace: gauge2-prod
  workload: gauge2
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
arguments: [--limits, remove]
deployed_by:
- files: [app.yaml]
expect: {edits: true, limit: none, canonical: true}
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: gauge2
      namespace: gauge2-prod
    spec:
      selector:
        matchLabels:
          app: gauge2
      template:
        metadata:
          labels:
            app: gauge2
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 150m
