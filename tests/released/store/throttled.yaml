# Its sidecar is throttled.
apiVersion: apps/v1
kind: Deployment
metadata: {name: meshed, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: meshed}}
  template:
    metadata: {labels: {app: meshed}}
    spec:
      initContainers:
        - name: proxy
          image: proxy:1
          restartPolicy: Always
          resources:
            requests: {cpu: 50m}
            limits: {cpu: 100m}
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
---
# Guaranteed, with a whole core.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pinned, namespace: store}
spec:
  replicas: 1
  selector: {matchLabels: {app: pinned}}
  template:
    metadata: {labels: {app: pinned}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "1", memory: 1Gi}
---
# Always throttled, so its demand is hidden.
apiVersion: apps/v1
kind: Deployment
metadata: {name: loop, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: loop}}
  template:
    metadata: {labels: {app: loop}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
            limits: {cpu: 100m}
---
# The limit is the pod's own.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shared, namespace: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: shared}}
  template:
    metadata: {labels: {app: shared}}
    spec:
      resources:
        requests: {cpu: 100m}
        limits: {cpu: 200m}
      containers:
        - name: app
          image: app:1
