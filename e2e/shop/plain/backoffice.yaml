# mail and search each need a request of about 65m, and one more pod while they roll out.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: backoffice}
spec:
  hard:
    requests.cpu: 115m
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mail, namespace: backoffice}
spec:
  selector:
    matchLabels: {app: mail}
  template:
    metadata:
      labels: {app: mail}
    spec:
      automountServiceAccountToken: false
      dnsPolicy: Default
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: localhost/work:1
          args: [burst, "28", "530"]
          resources:
            requests: {cpu: 10m}
            limits: {cpu: 100m}
