# ratio's request has to follow its limit, and capped needs more than the maximum.
apiVersion: v1
kind: LimitRange
metadata: {name: range, namespace: fenced}
spec:
  limits:
    - type: Container
      max: {cpu: 800m}
      maxLimitRequestRatio: {cpu: "2"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ratio, namespace: fenced}
spec:
  replicas: 2
  selector: {matchLabels: {app: ratio}}
  template:
    metadata: {labels: {app: ratio}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
            limits: {cpu: 200m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: capped, namespace: fenced}
spec:
  replicas: 2
  selector: {matchLabels: {app: capped}}
  template:
    metadata: {labels: {app: capped}}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 100m}
            limits: {cpu: 200m}
