about: The workload's name has a Flux variable.
running:
  namespace: ticket-prod
  workload: ticket
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/ticket, substitute: clusters/prod/ticket.yaml#spec.postBuild.substitute}
expect: {edits: true}
files:
  apps/ticket/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${APP}
      namespace: ticket-prod
    spec:
      selector:
        matchLabels:
          app: ticket
      template:
        metadata:
          labels:
            app: ticket
        spec:
          containers:
            - name: app
              image: registry.example.com/ticket:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/ticket/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: ticket
      namespace: ticket-prod
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: ticket
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
  apps/ticket/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
      - horizontalpodautoscaler.yaml
  clusters/prod/ticket.yaml: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: ticket
      namespace: flux-system
    spec:
      interval: 10m
      path: ./apps/ticket
      prune: true
      sourceRef:
        kind: GitRepository
        name: config
      postBuild:
        substitute:
          APP: ticket
