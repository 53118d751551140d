apiVersion: apps/v1
kind: Deployment
metadata: {name: queue, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
            limits: {cpu: 200m}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: queue, namespace: store}
spec:
  scaleTargetRef: {name: queue}
  minReplicaCount: 2
  maxReplicaCount: 5
  triggers:
    - type: cpu
      metricType: Utilization
      metadata: {value: "60"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sized
  namespace: store
  annotations: {meta.helm.sh/release-name: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: sized}}
  template:
    metadata: {labels: {app: sized}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
            limits: {cpu: 200m}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: sized, namespace: store}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: sized}
