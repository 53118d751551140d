about: A Flux Kustomization's patch sets the request and the limit, but not the HPA's target.
running:
  namespace: session-prod
  workload: session
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/session, patches: clusters/prod/session.yaml#spec.patches}
expect: {edits: true}
files:
  apps/session/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: session
      namespace: session-prod
    spec:
      selector:
        matchLabels:
          app: session
      template:
        metadata:
          labels:
            app: session
        spec:
          containers:
            - name: app
              image: registry.example.com/session:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 300m
                  memory: 256Mi
  apps/session/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: session
      namespace: session-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: session
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/session/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
      - horizontalpodautoscaler.yaml
  clusters/prod/session.yaml: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: session
      namespace: flux-system
    spec:
      interval: 10m
      path: ./apps/session
      prune: true
      sourceRef:
        kind: GitRepository
        name: config
      patches:
        - target:
            kind: Deployment
            name: session
          patch: |
            - op: replace
              path: /spec/template/spec/containers/0/resources/limits/cpu
              value: 200m
            - op: replace
              path: /spec/template/spec/containers/0/resources/requests/cpu
              value: 100m
