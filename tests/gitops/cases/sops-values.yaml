about: A values file that SOPS encrypted in part. Its MAC covers the plain values too.
running:
  namespace: router-prod
  workload: router
  containers:
  - {name: app, request: 0.1, limit: 0.2, demand: 0.7, usage: 0.16}
deployed_by:
- helm: charts/router
  release: router
  values: [charts/router/values-prod.yaml]
expect:
  edits: false
  untouched: [charts/router/values-prod.yaml]
files:
  charts/router/Chart.yaml: |
    apiVersion: v2
    name: router
    version: 0.3.0
  charts/router/templates/autoscaler.yaml: |
    {{- if .Values.autoscaling.enabled }}
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: {{ .Release.Name }}
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: {{ .Release.Name }}
      minReplicas: 2
      maxReplicas: 9
      metrics:
        - type: Resource
          resource:
            name: cpu
            target:
              type: Utilization
              averageUtilization: {{ .Values.autoscaling.targetCPU | default 70 }}
    {{- end }}
  charts/router/templates/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .Release.Name }}
    spec:
      selector:
        matchLabels:
          app: {{ .Release.Name }}
      template:
        metadata:
          labels:
            app: {{ .Release.Name }}
        spec:
          containers:
            - name: app
              image: registry.example.com/router:1.4.0
              resources:
                {{- toYaml .Values.resources | nindent 12 }}
  charts/router/values-prod.yaml: |
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
      limits:
        cpu: 200m
        memory: 256Mi
    autoscaling:
      enabled: true
      targetCPU: 70
    password: ENC[AES256_GCM,data:t/gWXIOOhjX3zL/Iw5tq2LdX,iv:iBOFBOMaK6e9JArtF55DamaK4+i0srWbzqQfXgEqRSg=,tag:E0+aeI2Py01xNfB8S85K5A==,type:str]
    sops:
      age:
        - recipient: age1madeup
          enc: |
            made up, not a key
      lastmodified: '2026-03-02T09:00:00Z'
      mac: ENC[AES256_GCM,data:N07gHH/kon66RJHsArjpw6ij,iv:lygANxO8KbvEK+GVujprY1Y/zLLOm3cKVwdxAviYEeI=,tag:jCaXYV+1UsW6FqWqyQVH2w==,type:str]
      encrypted_regex: ^password$
      version: 3.9.4
  charts/router/values.yaml: |
    resources:
      requests:
        cpu: 50m
        memory: 128Mi
      limits:
        cpu: 100m
        memory: 256Mi
    autoscaling:
      enabled: false
      targetCPU: 80
