about: --downsize under an HPA's memory target. A webhook adds a sidecar, whose memory request counts too.
running:
  namespace: digest-prod
  workload: digest
  containers:
  - {name: app, request: 0.1, limit: 0.5, demand: 0.35, usage: 0.08, memory_used_mib: 160, memory_limit_mib: 1024}
  - {name: istio-proxy, request: 0.1, limit: 1, demand: 0.1, usage: 0.02, memory_request_mib: 128, memory_used_mib: 60,
    memory_limit_mib: 1024}
arguments: [--downsize]
deployed_by:
- files: [apps/digest/deployment.yaml, apps/digest/horizontalpodautoscaler.yaml]
expect: {edits: false}
files:
  apps/digest/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: digest
      namespace: digest-prod
    spec:
      selector:
        matchLabels:
          app: digest
      template:
        metadata:
          labels:
            app: digest
        spec:
          containers:
            - name: app
              image: registry.example.com/digest:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 1Gi
                limits:
                  cpu: 500m
                  memory: 1Gi
  apps/digest/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: digest
      namespace: digest-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: digest
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: memory
            target:
              type: Utilization
              averageUtilization: 70
