# The daemon pushes with a password.
alerting:
  mode: push
alertmanager:
  urls: [http://alertmanager.monitoring:9093/prefix]
  basicAuth:
    username: throttlewatch
    secretName: alertmanager-password
