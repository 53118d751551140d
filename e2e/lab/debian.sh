# What comes from Debian's archive: the image's base, the guest's root and its kernel.

make_base() {
  local mirror
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
  [[ $mirror ]] || die "apt knows no bookworm archive: run apt-get update on Debian 12"
  contained debootstrap --variant=minbase --include=python3,python3-venv bookworm "$1" "$mirror" >"$1.log" ||
    die "debootstrap failed: see $1.log"
  rm -rf "$1"/var/cache/apt/archives/*.deb "$1"/var/lib/apt/lists/* "$1"/usr/share/{doc,info,locale,man}/*
}

make_system() {
  cp -a "$CACHE/base/." "$1"
  cp /etc/hosts /etc/resolv.conf "$1/etc/"
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$1/usr/sbin/policy-rc.d"
  DEBIAN_FRONTEND=noninteractive contained chroot "$1" sh -ec '
    mount -t proc proc /proc
    apt-get update
    apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
      systemd systemd-sysv dbus kmod iproute2 iptables socat containerd containernetworking-plugins
    apt-get clean' >"$1.log" 2>&1 || die "installing the guest's packages failed: see $1.log"
}

make_kernel() {
  local package
  package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ && !n++ {print $2}')
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User=root "$package" && dpkg -x ./*.deb . && rm ./*.deb)
  mv "$1"/boot/vmlinuz-* "$1/vmlinuz"
}
