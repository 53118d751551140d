about: Only the injected proxy is throttled.
running:
  namespace: roster-prod
  workload: roster
  containers:
  - {name: app, request: 0.1, limit: 1, demand: 0.3, usage: 0.05}
  - {name: istio-proxy, request: 0.05, limit: 0.1, demand: 0.4}
deployed_by:
- files: [apps/roster/deployment.yaml]
expect: {edits: false}
files:
  apps/roster/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: roster
      namespace: roster-prod
    spec:
      selector:
        matchLabels:
          app: roster
      template:
        metadata:
          labels:
            app: roster
          annotations:
            sidecar.istio.io/proxyCPU: 50m
            sidecar.istio.io/proxyCPULimit: 100m
        spec:
          containers:
            - name: app
              image: registry.example.com/roster:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: '1'
                  memory: 256Mi
