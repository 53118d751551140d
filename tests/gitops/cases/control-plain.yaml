about: Plain manifests with an HPA.
running:
  namespace: basket-prod
  workload: basket
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/basket/deployment.yaml, apps/basket/horizontalpodautoscaler.yaml]
expect: {edits: true}
files:
  apps/basket/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: basket
      namespace: basket-prod
    spec:
      selector:
        matchLabels:
          app: basket
      template:
        metadata:
          labels:
            app: basket
        spec:
          containers:
            - name: app
              image: registry.example.com/basket:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/basket/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: basket
      namespace: basket-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: basket
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
