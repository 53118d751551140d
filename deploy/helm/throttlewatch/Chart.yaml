apiVersion: v2
name: throttlewatch
description: Shows which Kubernetes pods are throttled by their CPU limits
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [prometheus, exporter, cpu, throttling]
