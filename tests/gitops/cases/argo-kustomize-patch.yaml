about: An Application's kustomize patch sets the limit.
running:
  namespace: review-prod
  workload: review
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/review, patches: clusters/prod/review.yaml#spec.source.kustomize.patches}
expect: {edits: true}
files:
  apps/review/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: review
      namespace: review-prod
    spec:
      selector:
        matchLabels:
          app: review
      template:
        metadata:
          labels:
            app: review
        spec:
          containers:
            - name: app
              image: registry.example.com/review:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 300m
                  memory: 256Mi
  apps/review/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: review
      namespace: review-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: review
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/review/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
      - horizontalpodautoscaler.yaml
  clusters/prod/review.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: review
      namespace: argocd
    spec:
      project: default
      destination:
        name: in-cluster
        namespace: review-prod
      source:
        repoURL: https://git.example.com/shop/config.git
        targetRevision: main
        path: apps/review
        kustomize:
          patches:
            - target:
                kind: Deployment
                name: review
              patch: |
                - op: replace
                  path: /spec/template/spec/containers/0/resources/limits/cpu
                  value: 200m
