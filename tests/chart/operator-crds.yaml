# Stand-ins for the Prometheus Operator's CRDs, with only the fields that the chart writes.
# Strict validation refuses any other field.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: podmonitors.monitoring.coreos.com}
    spec:
      group: monitoring.coreos.com
      scope: Namespaced
      names: {kind: PodMonitor, plural: podmonitors}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  required: [selector]
                  properties:
                    namespaceSelector: &namespaces
                      type: object
                      properties:
                        matchNames: &texts {type: array, items: &text {type: string}}
                    selector: &selector
                      type: object
                      properties:
                        matchLabels: &map {type: object, additionalProperties: *text}
                    podMetricsEndpoints: &endpoints
                      type: array
                      items:
                        type: object
                        properties:
                          port: *text
                          path: *text
                          scheme: {type: string, enum: [http, https]}
                          honorLabels: {type: boolean}
                          interval: *text
                          scrapeTimeout: *text
                          tlsConfig:
                            type: object
                            properties:
                              serverName: *text
                              ca:
                                type: object
                                properties:
                                  secret: {type: object, properties: {name: *text, key: *text}}
                          relabelings: &relabelings
                            type: array
                            items:
                              type: object
                              properties:
                                action: *text
                                sourceLabels: *texts
                                targetLabel: *text
                                regex: *text
                                replacement: *text
                          metricRelabelings: *relabelings
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: servicemonitors.monitoring.coreos.com}
    spec:
      group: monitoring.coreos.com
      scope: Namespaced
      names: {kind: ServiceMonitor, plural: servicemonitors}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  required: [selector, endpoints]
                  properties:
                    namespaceSelector: *namespaces
                    selector: *selector
                    endpoints: *endpoints
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: prometheusrules.monitoring.coreos.com}
    spec:
      group: monitoring.coreos.com
      scope: Namespaced
      names: {kind: PrometheusRule, plural: prometheusrules}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    groups:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: *text
                          interval: *text
                          rules:
                            type: array
                            items:
                              type: object
                              required: [expr]
                              properties:
                                alert: *text
                                record: *text
                                expr: {x-kubernetes-int-or-string: true}
                                for: *text
                                keep_firing_for: *text
                                labels: *map
                                annotations: *map
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: prometheuses.monitoring.coreos.com}
    spec:
      group: monitoring.coreos.com
      scope: Namespaced
      names: {kind: Prometheus, plural: prometheuses}
      versions: &unchecked
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: alertmanagers.monitoring.coreos.com}
    spec:
      group: monitoring.coreos.com
      scope: Namespaced
      names: {kind: Alertmanager, plural: alertmanagers}
      versions: *unchecked
  # A stand-in for OpenShift's kind. It checks only that the fields which OpenShift requires are there.
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: securitycontextconstraints.security.openshift.io}
    spec:
      group: security.openshift.io
      scope: Cluster
      names: {kind: SecurityContextConstraints, plural: securitycontextconstraints}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [allowHostDirVolumePlugin, allowHostIPC, allowHostNetwork, allowHostPID,
                allowHostPorts, allowPrivilegedContainer, readOnlyRootFilesystem]
