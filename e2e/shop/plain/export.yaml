apiVersion: batch/v1
kind: CronJob
metadata: {name: export, namespace: shop}
spec:
  schedule: "0 3 1 1 *"  # the test starts its runs
  jobTemplate:
    spec:
      template:
        spec:
          automountServiceAccountToken: false
          dnsPolicy: Default
          terminationGracePeriodSeconds: 1
          restartPolicy: Never
          containers:
            - name: app
              image: localhost/work:1
              # Often enough that the runtime's start, which emulation slows, is little of a run.
              args: [end, "130", burst, "20", "290"]
              resources:
                requests: {cpu: 40m}
                limits: {cpu: 100m}
