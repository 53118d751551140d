apiVersion: apps/v1
kind: Deployment
metadata: {name: unfinished, namespace: other}
spec:
  replicas: ${REPLICAS}
