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
              args: [end, "130", burst, "20", "590"]
              resources:
                requests: {cpu: 40m}
                limits: {cpu: 100m}
