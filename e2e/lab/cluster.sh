# The control plane, which runs natively, and its throw-away certificates.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

# certificate NAME SUBJECT EXTENSION
certificate() {
  new_key "$1"
  openssl req -new -key "$1.key" -subj "$2" |
    openssl x509 -req -CA ca.crt -CAkey ca.key -days 30 -out "$1.crt" -extfile <(echo "$3") 2>/dev/null
}

# kubeconfig NAME ADDRESS
kubeconfig() {
  install -m 600 /dev/stdin "$1.conf" <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: $1}}]
clusters:
  - name: lab
    cluster:
      server: https://$2:6443
      certificate-authority-data: $(base64 -w0 ca.crt)
users:
  - name: $1
    user:
      client-certificate-data: $(base64 -w0 "$1.crt")
      client-key-data: $(base64 -w0 "$1.key")
END
}

# Both work in the current directory.
write_credentials() {
  new_key ca
  new_key accounts
  openssl req -x509 -new -key ca.key -subj /CN=lab-ca -days 30 -out ca.crt
  certificate api /CN=kube-apiserver subjectAltName=IP:127.0.0.1,IP:10.0.2.100,IP:10.96.0.1
  certificate admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth
  certificate node /O=system:nodes/CN=system:node:lab-node extendedKeyUsage=clientAuth
  kubeconfig admin 127.0.0.1
  kubeconfig node 10.0.2.100
}

start_control_plane() {
  local etcd=http://127.0.0.1:2379 client=(--kubeconfig=admin.conf --leader-elect=false --secure-port=0)
  etcd --data-dir=etcd --listen-client-urls=$etcd --advertise-client-urls=$etcd \
    --listen-peer-urls=http://127.0.0.1:2380 &>etcd.log &
  kube-apiserver --etcd-servers=$etcd --bind-address=127.0.0.1 --advertise-address=10.0.2.100 \
    --tls-cert-file=api.crt --tls-private-key-file=api.key --client-ca-file=ca.crt \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
    --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/24 \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
    --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
    --kubelet-preferred-address-types=InternalIP &>apiserver.log &
  retry 120 kubectl get --raw /readyz
  kube-scheduler "${client[@]}" &>scheduler.log &
  # The long grace period keeps a slow node Ready.
  kube-controller-manager "${client[@]}" --root-ca-file=ca.crt --service-account-private-key-file=accounts.key \
    --flex-volume-plugin-dir="$PWD/flex" --node-monitor-grace-period=1h &>controller.log &
}
