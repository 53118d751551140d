# Names, image, placement and an account managed elsewhere.
fullnameOverride: cpu-watch
namespaceOverride: default
image:
  registry: registry.example:5000
  repository: platform/throttlewatch
  tag: "1.0"
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
imagePullSecrets:
  - name: registry
rbac:
  create: false
serviceAccount:
  create: false
  name: existing
hostPaths:
  recursiveReadOnly: false
extraArgs: [--log.level=debug]
env: {THROTTLEWATCH_LOG_FORMAT: json}
updateStrategy:
  type: OnDelete
priorityClassName: system-node-critical
nodeSelector: {pool: general}
tolerations: []
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: type, operator: NotIn, values: [virtual-kubelet]}
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
daemonsetAnnotations: {example.com/owner: platform}
viewer:
  subjects:
    - {kind: Group, name: sre}
