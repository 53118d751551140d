apiVersion: v2
name: throttlewatch
description: Shows which Kubernetes pods their CPU limits hold back
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [prometheus, exporter, cpu, throttling]
