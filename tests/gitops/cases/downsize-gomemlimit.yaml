about: --downsize beside a fixed GOMEMLIMIT.
running:
  namespace: upload-prod
  workload: upload
  containers:
  - {name: app, request: 0.5, limit: 2, demand: 0.4, usage: 0.1, memory_used_mib: 200, memory_limit_mib: 2048}
arguments: [--downsize]
deployed_by:
- files: [apps/upload/deployment.yaml]
expect:
  edits: true
  memory_limit_at_least_mib: 2048
  memory_request_mib: [1800, 2048]
files:
  apps/upload/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: upload
      namespace: upload-prod
    spec:
      selector:
        matchLabels:
          app: upload
      template:
        metadata:
          labels:
            app: upload
        spec:
          containers:
            - name: app
              image: registry.example.com/upload:1.4.0
              env:
                - name: GOMEMLIMIT
                  value: 1800MiB
              resources:
                requests:
                  cpu: 500m
                  memory: 2Gi
                limits:
                  cpu: '2'
                  memory: 2Gi
