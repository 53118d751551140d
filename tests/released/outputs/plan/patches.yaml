# Save this as throttlewatch.yaml beside your kustomization.yaml, and add there:
#
#   transformers:
#     - throttlewatch.yaml
#
# It applies to objects that are built with the namespaces and names below, so the manifests or
# the kustomization must set the namespace. Kustomize moves a patched container to the front of
# its pod. `throttlewatch plan -f FOLDER --write` has neither of these limits.
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.deployment.loop
target:
  kind: Deployment
  namespace: store
  name: loop
patch: |
  apiVersion: v1
  kind: Deployment
  metadata:
    name: loop
  spec:
    template:
      spec:
        containers:
        - name: app
          resources:
            limits:
              cpu: 300m
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.deployment.shared
target:
  kind: Deployment
  namespace: store
  name: shared
patch: |
  apiVersion: v1
  kind: Deployment
  metadata:
    name: shared
  spec:
    template:
      spec:
        resources:
          limits:
            cpu: 600m
---
# This needs kustomize 5.7 or later.
apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: throttlewatch.store.deployment.meshed
replacements:
- sourceValue: 150m
  targets:
  - select:
      kind: Deployment
      namespace: store
      name: meshed
    fieldPaths:
    - spec.template.spec.initContainers.[name=proxy].resources.requests.cpu
    options:
      create: true
- sourceValue: 400m
  targets:
  - select:
      kind: Deployment
      namespace: store
      name: meshed
    fieldPaths:
    - spec.template.spec.initContainers.[name=proxy].resources.limits.cpu
    options:
      create: true
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.deployment.queue
target:
  kind: Deployment
  namespace: store
  name: queue
patch: |
  apiVersion: v1
  kind: Deployment
  metadata:
    name: queue
  spec:
    template:
      spec:
        containers:
        - name: app
          resources:
            requests:
              cpu: 150m
            limits:
              cpu: 600m
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.scaledobject.queue
target:
  kind: ScaledObject
  namespace: store
  name: queue
patch: |
  - op: replace
    path: /spec/triggers/0/metadata/value
    value: '40'
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.deployment.sized
target:
  kind: Deployment
  namespace: store
  name: sized
patch: |
  apiVersion: v1
  kind: Deployment
  metadata:
    name: sized
  spec:
    template:
      spec:
        containers:
        - name: app
          resources:
            requests:
              cpu: 150m
            limits:
              cpu: 600m
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: throttlewatch.store.statefulset.pinned
target:
  kind: StatefulSet
  namespace: store
  name: pinned
patch: |
  apiVersion: v1
  kind: StatefulSet
  metadata:
    name: pinned
  spec:
    template:
      spec:
        containers:
        - name: app
          resources:
            requests:
              cpu: 1400m
            limits:
              cpu: 1400m
