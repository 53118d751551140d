about: The new limit is a whole number of cores, which Argo CD compares as text.
running:
  namespace: vault2-prod
  workload: vault2
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 1, usage: 0.16}
  kind: StatefulSet
deployed_by:
- files: [apps/vault2/statefulset.yaml]
expect: {edits: true, canonical: true}
files:
  apps/vault2/statefulset.yaml: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: vault2
      namespace: vault2-prod
    spec:
      serviceName: vault2
      selector:
        matchLabels:
          app: vault2
      template:
        metadata:
          labels:
            app: vault2
        spec:
          containers:
            - name: app
              image: registry.example.com/vault2:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
