about: A custom workload whose new limit is a whole core.
running:
  namespace: pager-prod
  workload: pager
  containers:
  - {name: app, request: 0.1, limit: 0.15, demand: 1.0, usage: 0.12}
  kind: Rollout
deployed_by:
- files: [app.yaml]
expect: {edits: true, canonical: true}
files:
  app.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    metadata:
      name: pager
      namespace: pager-prod
    spec:
      selector:
        matchLabels:
          app: pager
      template:
        metadata:
          labels:
            app: pager
        spec:
          containers:
            - name: app
              image: registry.example.com/app:1
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 150m
                  memory: 192Mi
