about: --downsize beside Node's heap size.
running:
  namespace: rating-prod
  workload: rating
  containers:
  - {name: app, request: 0.5, limit: 2, demand: 0.4, usage: 0.1, memory_used_mib: 200, memory_limit_mib: 2048}
arguments: [--downsize]
deployed_by:
- files: [apps/rating/deployment.yaml]
expect:
  edits: true
  memory_limit_at_least_mib: 2048
  memory_request_mib: [1536, 2048]
files:
  apps/rating/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: rating
      namespace: rating-prod
    spec:
      selector:
        matchLabels:
          app: rating
      template:
        metadata:
          labels:
            app: rating
        spec:
          containers:
            - name: app
              image: registry.example.com/rating:1.4.0
              env:
                - name: NODE_OPTIONS
                  value: --max-old-space-size=1536
              resources:
                requests:
                  cpu: 500m
                  memory: 2Gi
                limits:
                  cpu: '2'
                  memory: 2Gi
