# Each check that needs no cluster finds something here. The others are listed as not checked.
apiVersion: apps/v1
kind: Deployment
metadata: {name: careless, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: careless}}
  template:
    metadata: {labels: {app: careless}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: careless}}
      containers:
        - name: app
          image: none
          command: [sh, -c, prepare; serve]
          resources: {limits: {cpu: 200m}}
        - name: helper
          image: none
          lifecycle: {preStop: {exec: {command: [sleep, "60"]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: shop}
spec:
  containers: [{name: app, image: none}]
---
apiVersion: v1
kind: Pod
metadata:
  name: excused
  namespace: shop
  annotations: {throttlewatch/audit-ignore: no-requests}
spec:
  containers: [{name: app, image: none}]
