about: Two containers share one anchored block, and only the first is throttled.
running:
  namespace: relay-prod
  workload: relay
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
  - {name: helper, request: 0.1, limit: 0.15, demand: 0.03, usage: 0.01}
deployed_by:
- files: [app.yaml]
expect:
  edits: false
  keeps: [helper]
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: relay
      namespace: relay-prod
    spec:
      selector:
        matchLabels:
          app: relay
      template:
        metadata:
          labels:
            app: relay
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources: &sizes
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 150m
                  memory: 192Mi
            - name: helper
              image: registry.example.com/helper:1
              resources: *sizes
