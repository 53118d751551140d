about: An exported HPA that KEDA owns and will put back. Its ScaledObject is not among the files.
running:
  namespace: parcel-prod
  workload: parcel
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- files: [apps/parcel/deployment.yaml, apps/parcel/horizontalpodautoscaler.yaml]
expect: {edits: true}
files:
  apps/parcel/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: parcel
      namespace: parcel-prod
    spec:
      selector:
        matchLabels:
          app: parcel
      template:
        metadata:
          labels:
            app: parcel
        spec:
          containers:
            - name: app
              image: registry.example.com/parcel:1.4.0
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  cpu: 200m
                  memory: 256Mi
  apps/parcel/horizontalpodautoscaler.yaml: |
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: keda-hpa-parcel
      namespace: parcel-prod
      labels:
        app.kubernetes.io/managed-by: keda-operator
        scaledobject.keda.sh/name: parcel
      ownerReferences:
        - apiVersion: keda.sh/v1alpha1
          kind: ScaledObject
          name: parcel
          uid: 00000000-0000-4000-8000-000000000001
          controller: true
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: parcel
      minReplicas: 2
      maxReplicas: 8
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: 70
