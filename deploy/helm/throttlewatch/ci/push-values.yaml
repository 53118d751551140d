# The daemon pushes to two replicas, with a token and a client certificate.
alerting:
  mode: push
alertmanager:
  urls:
    - https://alertmanager-0.alertmanager.monitoring:9093
    - https://alertmanager-1.alertmanager.monitoring:9093
  labels: {cluster: production}
  resendInterval: 30s
  bearerToken:
    secretName: alertmanager-token
  tls:
    secretName: alertmanager-tls
    certItem: tls.crt
    keyItem: tls.key
