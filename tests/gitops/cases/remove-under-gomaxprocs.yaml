about: --limits remove, where GOMAXPROCS is read from the limit and would become the node's size.
running:
  namespace: stamp-prod
  workload: stamp
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 0.6, usage: 0.12}
arguments: [--limits, remove]
deployed_by:
- files: [app.yaml]
expect: {edits: true, limit: any, names: GOMAXPROCS}
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: stamp
      namespace: stamp-prod
    spec:
      selector:
        matchLabels:
          app: stamp
      template:
        metadata:
          labels:
            app: stamp
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              env:
                - name: GOMAXPROCS
                  valueFrom: {resourceFieldRef: {resource: limits.cpu}}
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 150m
                  memory: 192Mi
