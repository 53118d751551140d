apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      automountServiceAccountToken: false
      dnsPolicy: Default
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: proxy
          image: localhost/work:1
          restartPolicy: Always
          args: [burst, "28", "510"]
          resources: {{- toYaml .Values.proxy.resources | nindent 12 }}
      containers:
        - name: app
          image: localhost/work:1
          resources: {{- toYaml .Values.resources | nindent 12 }}
