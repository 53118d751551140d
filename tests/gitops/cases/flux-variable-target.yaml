about: The HPA names its workload through a Flux variable.
running:
  namespace: banner-prod
  workload: banner
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/banner, substitute: clusters/prod/banner.yaml#spec.postBuild.substitute}
expect: {edits: true}
files:
  apps/banner/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: banner
      namespace: banner-prod
    spec:
      selector:
        matchLabels:
          app: banner
      template:
        metadata:
          labels:
            app: banner
        spec:
          containers:
            - name: app
              image: registry.example.com/banner:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/banner/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: banner
      namespace: banner-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: ${APP}
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/banner/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
      - horizontalpodautoscaler.yaml
  clusters/prod/banner.yaml: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: banner
      namespace: flux-system
    spec:
      interval: 10m
      path: ./apps/banner
      prune: true
      sourceRef:
        kind: GitRepository
        name: config
      postBuild:
        substitute:
          APP: banner
