about: --downsize beside a fixed JVM heap.
running:
  namespace: avatar-prod
  workload: avatar
  containers:
  - {name: app, request: 0.5, limit: 2, demand: 0.4, usage: 0.1, memory_used_mib: 200, memory_limit_mib: 2048}
arguments: [--downsize]
deployed_by:
- files: [apps/avatar/deployment.yaml]
expect:
  edits: true
  memory_limit_at_least_mib: 2048
  memory_request_mib: [1536, 2048]
files:
  apps/avatar/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: avatar
      namespace: avatar-prod
    spec:
      selector:
        matchLabels:
          app: avatar
      template:
        metadata:
          labels:
            app: avatar
        spec:
          containers:
            - name: app
              image: registry.example.com/avatar:1.4.0
              env:
                - name: JAVA_TOOL_OPTIONS
                  value: -Xmx1536m
              resources:
                requests:
                  cpu: 500m
                  memory: 2Gi
                limits:
                  cpu: '2'
                  memory: 2Gi
