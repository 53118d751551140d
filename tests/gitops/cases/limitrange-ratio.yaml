about: A LimitRange caps the ratio of limit to request.
running:
  namespace: sitemap-prod
  workload: sitemap
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/sitemap/deployment.yaml, apps/sitemap/horizontalpodautoscaler.yaml, apps/sitemap/limitrange.yaml]
expect: {edits: true, limit_to_request_at_most: 3}
files:
  apps/sitemap/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: sitemap
      namespace: sitemap-prod
    spec:
      selector:
        matchLabels:
          app: sitemap
      template:
        metadata:
          labels:
            app: sitemap
        spec:
          containers:
            - name: app
              image: registry.example.com/sitemap:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/sitemap/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: sitemap
      namespace: sitemap-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: sitemap
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/sitemap/limitrange.yaml: |
    apiVersion: v1
    kind: LimitRange
    metadata:
      name: ratio
      namespace: sitemap-prod
    spec:
      limits:
        - type: Container
          maxLimitRequestRatio:
            cpu: '3'
