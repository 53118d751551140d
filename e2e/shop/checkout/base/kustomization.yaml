resources:
  - deployment.yaml
  - hpa.yaml
