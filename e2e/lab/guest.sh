# The guest: its disk, its machine and a root shell in it.

make_disk() {
  local root=$1/root release
  cp -a "$CACHE/system" "$root"
  cp -r "$LAB/disk/." "$root"
  release=$(ls "$CACHE/kernel/lib/modules")
  mkdir -p "$root/usr/lib/modules"
  cp -a "$CACHE/kernel/lib/modules/$release" "$root/usr/lib/modules/"
  depmod --basedir "$root" "$release"
  cp -L "$TOOLS/bin/kubelet" "$root/usr/local/bin/"
  echo lab-node >"$root/etc/hostname"
  printf '127.0.0.1 localhost\n10.0.2.15 lab-node\n' >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  rm -rf "$root"/var/lib/apt/lists/* "$root/etc/systemd/system/timers.target.wants"
  ln -s ../lab-shell.service "$root/etc/systemd/system/multi-user.target.wants/"
  mke2fs -q -t ext4 -O ^has_journal -d "$root" "$1/disk.img" 6G >/dev/null
  rm -rf --one-file-system "$root"
}

# Unpacking an image under emulation takes minutes, so the disk keeps the lower layers unpacked.
make_warm() {
  cp --sparse=always "$CACHE/disk/disk.img" "$1"
  contained --net "$LAB/machine" warm "$1"
  lower_layers >"$1/layers"
}

build_guest() {
  cached kernel
  cached system "$(key_of base)"
  cached disk "$(key_of system kernel; cksum <"$TOOLS/bin/kubelet"; cd "$LAB" && grep -r '' disk | sort)"
  cached warm "$(key_of disk; lower_layers)"
}

# qemu v2|v1 DRIVE     The guest reaches the API server and a test's Alertmanager, at 10.0.2.100,
# and nothing else.
qemu() {
  local kernel=(root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off net.ifnames=0 panic=1
    init_on_alloc=0 apparmor=0 audit=0 tsc=reliable cryptomgr.notests
    "systemd.unified_cgroup_hierarchy=$((${1#v} - 1))")
  local network=user,id=n,restrict=on,ipv6=off
  network+=,hostfwd=tcp:127.0.0.1:2222-:2222,hostfwd=tcp:10.0.2.15:10250-:10250
  network+=',guestfwd=tcp:10.0.2.100:6443-cmd:socat - TCP:127.0.0.1:6443'
  network+=',guestfwd=tcp:10.0.2.100:9093-cmd:socat - TCP:127.0.0.1:9093'
  # The cloud kernel has NVMe built in, so this root needs no initramfs.
  TMPDIR=$RUN qemu-system-x86_64 -accel tcg,thread=multi -machine q35 -cpu Nehalem -smp 2 -m 2048 \
    -nodefaults -display none -no-reboot -serial "file:$RUN/console.log" \
    -kernel "$CACHE/kernel/vmlinuz" -append "${kernel[*]}" \
    -drive "file=$2,format=raw,if=none,id=d,cache=unsafe" -device nvme,drive=d,serial=lab \
    -device virtio-rng-pci -netdev "$network" -device virtio-net-pci,netdev=n,romfile=
}

private_network() {
  [[ $(ip -o link show up) == '' ]] || die "refusing to open a root shell outside a new network namespace"
  ip link set lo up
  # The node's InternalIP leads to QEMU's forward of the kubelet's port.
  ip route add local 10.0.2.15 dev lo src 127.0.0.1
}

await_guest() { retry 240 timeout 3 "$LAB/in-guest" true </dev/null; }

# import_images KNOWN NAME=DIRECTORY...
import_images() {
  python3 "$LAB/pack.py" "$@" |
    "$LAB/in-guest" 'systemctl start containerd && ctr -n k8s.io images import -' >/dev/null
}
