# Far above its need.
apiVersion: apps/v1
kind: Deployment
metadata: {name: java, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: java}}
  template:
    metadata: {labels: {app: java}}
    spec:
      containers:
        - name: app
          image: eclipse-temurin:21
          args: [-Xmx1536m]
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "4", memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: free, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: free}}
  template:
    metadata: {labels: {app: free}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
---
# It ran out of memory.
apiVersion: apps/v1
kind: Deployment
metadata: {name: killed, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: killed}}
  template:
    metadata: {labels: {app: killed}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: 200m, memory: 128Mi}
