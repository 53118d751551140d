resources: {}
proxy:
  resources: {}
