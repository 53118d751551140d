about: A Guaranteed pod whose limit is an alias of its request.
running:
  namespace: intake-prod
  workload: intake
  containers:
  - {name: app, request: 0.15, limit: 0.15, demand: 0.6, usage: 0.12}
  qos: Guaranteed
deployed_by:
- files: [app.yaml]
expect:
  edits: true
  limit_to_request_at_most: 1
  keeps: [app.limits.memory]
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: intake
      namespace: intake-prod
    spec:
      selector:
        matchLabels:
          app: intake
      template:
        metadata:
          labels:
            app: intake
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                requests:
                  cpu: &cpu 150m
                  memory: &memory 192Mi
                limits:
                  cpu: *cpu
                  memory: *memory
