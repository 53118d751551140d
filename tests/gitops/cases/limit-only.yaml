about: Only a limit is set, so the request follows it, and an HPA counts from that.
running:
  namespace: shelf-prod
  workload: shelf
  containers:
  - {name: app, request: 0.15, limit: 0.15, demand: 0.6, usage: 0.12}
deployed_by:
- files: [app.yaml]
expect: {edits: true}
files:
  app.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: shelf
      namespace: shelf-prod
    spec:
      selector:
        matchLabels:
          app: shelf
      template:
        metadata:
          labels:
            app: shelf
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                limits:
                  cpu: 0.15
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: shelf
      namespace: shelf-prod
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shelf}
      minReplicas: 1
      maxReplicas: 9
      metrics:
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
