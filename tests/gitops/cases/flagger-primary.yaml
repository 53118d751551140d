about: Flagger runs a copy.
running:
  namespace: badge-prod
  workload: badge-primary
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/badge/deployment.yaml, apps/badge/horizontalpodautoscaler.yaml, apps/badge/canary.yaml]
expect: {edits: false}
files:
  apps/badge/canary.yaml: |
    apiVersion: flagger.app/v1beta1
    kind: Canary
    metadata:
      name: badge
      namespace: badge-prod
    spec:
      targetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: badge
      autoscalerRef:
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        name: badge
      service:
        port: 80
  apps/badge/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: badge
      namespace: badge-prod
    spec:
      selector:
        matchLabels:
          app: badge
      template:
        metadata:
          labels:
            app: badge
        spec:
          containers:
            - name: app
              image: registry.example.com/badge:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/badge/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: badge
      namespace: badge-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: badge
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
