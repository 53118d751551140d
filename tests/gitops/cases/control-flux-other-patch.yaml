about: A Flux Kustomization whose patch has nothing to do with resources.
running:
  namespace: search-prod
  workload: search
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/search, patches: clusters/prod/search.yaml#spec.patches}
expect: {edits: true}
files:
  apps/search/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: search
      namespace: search-prod
    spec:
      selector:
        matchLabels:
          app: search
      template:
        metadata:
          labels:
            app: search
        spec:
          containers:
            - name: app
              image: registry.example.com/search:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/search/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: search
      namespace: search-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: search
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/search/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
      - horizontalpodautoscaler.yaml
  clusters/prod/search.yaml: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: search
      namespace: flux-system
    spec:
      interval: 10m
      path: ./apps/search
      prune: true
      sourceRef:
        kind: GitRepository
        name: config
      patches:
        - target:
            kind: Deployment
          patch: |
            - op: add
              path: /spec/revisionHistoryLimit
              value: 3
