# No drain can evict its one pod, and the ResourceQuota has no room for a second.
apiVersion: apps/v1
kind: Deployment
metadata: {name: single, namespace: tight}
spec:
  selector: {matchLabels: {app: single}}
  template:
    metadata: {labels: {app: single}}
    spec:
      containers:
        - name: app
          image: app:1
          ports: [{containerPort: 8080}]
          resources: {requests: {cpu: 600m}}
---
apiVersion: v1
kind: Service
metadata: {name: single, namespace: tight}
spec:
  selector: {app: single}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: single, namespace: tight}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: single}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: tight}
spec:
  hard: {requests.cpu: "1"}
---
# Its limit is above the LimitRange's maximum.
apiVersion: apps/v1
kind: Deployment
metadata: {name: large, namespace: capped}
spec:
  selector: {matchLabels: {app: large}}
  template:
    metadata: {labels: {app: large}}
    spec:
      priorityClassName: absent
      containers:
        - name: app
          image: app:1
          resources: {requests: {cpu: "3"}, limits: {cpu: "4"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: range, namespace: capped}
spec:
  limits: [{type: Container, max: {cpu: "2"}}]
