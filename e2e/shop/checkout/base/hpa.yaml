apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 1
  maxReplicas: 3
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 85}
  behavior:
    # The default of 5 minutes would hide a wrong target from the test. With none, a rollout can
    # drop a replica, as the controller leaves out a pod that has only just become ready.
    scaleDown: {stabilizationWindowSeconds: 45}
