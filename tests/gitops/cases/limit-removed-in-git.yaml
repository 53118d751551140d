about: The limit was removed in Git, and the pods still run with it.
running:
  namespace: locale-prod
  workload: locale
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/locale/deployment.yaml]
expect: {edits: false, limit: none}
files:
  apps/locale/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: locale
      namespace: locale-prod
    spec:
      selector:
        matchLabels:
          app: locale
      template:
        metadata:
          labels:
            app: locale
        spec:
          containers:
            - name: app
              image: registry.example.com/locale:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  memory: 256Mi
