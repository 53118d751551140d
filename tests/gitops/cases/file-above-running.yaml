about: The file has a limit that is enough; a layer above lowers it, and the pods are throttled.
running:
  namespace: export-prod
  workload: export
  containers:
  - {name: app, request: 0.25, limit: 0.3, demand: 0.7, usage: 0.16}
deployed_by:
- {kustomize: apps/export, patches: clusters/prod/export.yaml#spec.patches}
expect: {edits: true}
files:
  apps/export/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: export
      namespace: export-prod
    spec:
      selector:
        matchLabels:
          app: export
      template:
        metadata:
          labels:
            app: export
        spec:
          containers:
            - name: app
              image: registry.example.com/export:1.4.0
              resources:
                requests:
                  cpu: 250m
                  memory: 128Mi
                limits:
                  cpu: '2'
                  memory: 256Mi
  apps/export/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - deployment.yaml
  clusters/prod/export.yaml: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: export
      namespace: flux-system
    spec:
      interval: 10m
      path: ./apps/export
      prune: true
      sourceRef:
        kind: GitRepository
        name: config
      patches:
        - target:
            kind: Deployment
            name: export
          patch: |
            - op: replace
              path: /spec/template/spec/containers/0/resources/limits/cpu
              value: 300m
