about: --downsize of a container that has no heap setting.
running:
  namespace: thumbs-prod
  workload: thumbs
  containers:
  - {name: app, request: 0.5, limit: 2, demand: 0.4, usage: 0.1, memory_used_mib: 200, memory_limit_mib: 2048}
arguments: [--downsize]
deployed_by:
- files: [apps/thumbs/deployment.yaml]
expect:
  edits: true
  memory_limit_at_least_mib: 2048
  memory_request_mib: [200, 1024]
files:
  apps/thumbs/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: thumbs
      namespace: thumbs-prod
    spec:
      selector:
        matchLabels:
          app: thumbs
      template:
        metadata:
          labels:
            app: thumbs
        spec:
          containers:
            - name: app
              image: registry.example.com/thumbs:1.4.0
              resources:
                requests:
                  cpu: 500m
                  memory: 2Gi
                limits:
                  cpu: '2'
                  memory: 2Gi
