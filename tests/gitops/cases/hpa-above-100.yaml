about: An HPA whose target is far above 100% of a small request.
running:
  namespace: tiles-prod
  workload: tiles
  containers:
  - {name: app, request: 0.02, limit: 0.15, demand: 0.6, usage: 0.12}
deployed_by:
- files: [app.yaml]
expect: {edits: true}
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: tiles
      namespace: tiles-prod
    spec:
      selector:
        matchLabels:
          app: tiles
      template:
        metadata:
          labels:
            app: tiles
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                requests:
                  cpu: 20m
                  memory: 128Mi
                limits:
                  cpu: 150m
                  memory: 192Mi
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: tiles
      namespace: tiles-prod
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tiles}
      minReplicas: 1
      maxReplicas: 9
      metrics:
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 700}}}
