about: Two VPAs name the workload. One only recommends; the other overrides the new values.
running:
  namespace: wallet-prod
  workload: wallet
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/wallet/deployment.yaml, apps/wallet/verticalpodautoscaler-active-sizer.yaml, apps/wallet/verticalpodautoscaler-watch-only.yaml]
expect: {edits: true, names: active-sizer}
files:
  apps/wallet/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: wallet
      namespace: wallet-prod
    spec:
      selector:
        matchLabels:
          app: wallet
      template:
        metadata:
          labels:
            app: wallet
        spec:
          containers:
            - name: app
              image: registry.example.com/wallet:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/wallet/verticalpodautoscaler-active-sizer.yaml: |
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata:
      name: active-sizer
      namespace: wallet-prod
    spec:
      targetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: wallet
      updatePolicy:
        updateMode: Auto
  apps/wallet/verticalpodautoscaler-watch-only.yaml: |
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata:
      name: watch-only
      namespace: wallet-prod
    spec:
      targetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: wallet
      updatePolicy:
        updateMode: 'Off'
