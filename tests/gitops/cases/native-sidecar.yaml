about: The throttled container is a sidecar among the init containers.
running:
  namespace: mesh-prod
  workload: mesh
  containers:
  - {name: proxy, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
  - {name: app, request: 0.1, limit: 0.9, demand: 0.2, usage: 0.05}
deployed_by:
- files: [app.yaml]
expect:
  edits: true
  keeps: [app]
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: mesh
      namespace: mesh-prod
    spec:
      selector:
        matchLabels:
          app: mesh
      template:
        metadata:
          labels:
            app: mesh
        spec:
          initContainers:
            - name: proxy
              image: registry.example.com/proxy:1
              restartPolicy: Always
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 150m
                  memory: 192Mi
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 900m
                  memory: 192Mi
