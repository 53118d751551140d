about: A VPA has scaled the request and the limit down, and the pods are throttled. The file's limit would be enough.
running:
  namespace: recap-prod
  workload: recap
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.08}
deployed_by:
- files: [apps/recap/deployment.yaml, apps/recap/verticalpodautoscaler.yaml]
expect: {edits: false, names: sizer}
files:
  apps/recap/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: recap
      namespace: recap-prod
    spec:
      selector:
        matchLabels:
          app: recap
      template:
        metadata:
          labels:
            app: recap
        spec:
          containers:
            - name: app
              image: registry.example.com/recap:1.4.0
              resources:
                requests:
                  cpu: 500m
                  memory: 128Mi
                limits:
                  cpu: '1'
                  memory: 256Mi
  apps/recap/verticalpodautoscaler.yaml: |
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata:
      name: sizer
      namespace: recap-prod
    spec:
      targetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: recap
      updatePolicy:
        updateMode: InPlaceOrRecreate
