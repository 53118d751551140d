apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication:
  x509:
    clientCAFile: /etc/kubernetes/ca.crt
runtimeRequestTimeout: 10m
makeIPTablesUtilChains: false
# Half of the guest's memory, so that one pod reaches it in seconds and the kernel is never short.
evictionHard:
  memory.available: 1Gi
evictionPressureTransitionPeriod: 5s
