apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cart, namespace: shop}
spec:
  replicas: 2
  ordinals: {start: 1}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      automountServiceAccountToken: false
      dnsPolicy: Default
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: localhost/work:1
          # cart-1 works for 13 ms at a time, and cart-2 for 23 ms.
          args: [burst, "$(INDEX)3", "700"]
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          resources:
            requests:
              cpu: 20m
            limits:
              cpu: 100m  # copied from another service
