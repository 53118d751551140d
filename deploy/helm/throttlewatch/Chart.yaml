apiVersion: v2
name: throttlewatch
description: Shows which Kubernetes pods are throttled by their CPU limits
type: application
version: 0.2.0
appVersion: "0.2.0"
keywords: [prometheus, exporter, cpu, throttling]
