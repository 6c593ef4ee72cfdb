# shellcheck shell=sh
# Putting containerd, the kubelet and kubeadm on a host, from packages or from uploaded files.

# A new machine runs its own apt. That one is waited for, never killed.
apt_get() {
  tries=0
  until DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=600 \
    -o Dpkg::Options::=--force-confold "$@" >"$SCRATCH/apt" 2>&1; do
    tries=$((tries + 1))
    if [ "$tries" -ge 120 ] || ! grep -q 'Could not get lock\|Unable to lock' "$SCRATCH/apt"; then
      fail "$(cat "$SCRATCH/apt")"
    fi
    sleep 5
  done
}

# add_repository NAME KEY_URL SOURCE
add_repository() {
  key=/etc/apt/keyrings/$1.asc
  mkdir -p /etc/apt/keyrings
  curl -fsSL --retry 5 -o "$key.new" "$2"
  mv -f "$key.new" "$key"
  write "/etc/apt/sources.list.d/$1.list" "deb [signed-by=$key] $3"
}

# hold_packages VERSION PACKAGE...: held, so that no unattended upgrade moves them.
hold_packages() {
  version=$1
  shift
  for package; do
    apt_get install --no-install-recommends --allow-change-held-packages --allow-downgrades "$package=$version-*"
    apt-mark hold "$package" >/dev/null
  done
}

# stage_packages REPOSITORY VERSION: everything but the kubelet, which must wait for the drain.
stage_packages() {
  lacking=
  for tool in curl openssl iptables conntrack; do has "$tool" || lacking="$lacking $tool"; done
  if [ -n "$lacking" ] || [ ! -e /etc/ssl/certs/ca-certificates.crt ]; then
    apt_get update
    # shellcheck disable=SC2086
    apt_get install --no-install-recommends ca-certificates $lacking
  fi
  # apt refuses to work at all if two files give one repository different keys.
  grep -rhs --include='*.list' --include='*.sources' --exclude=kubernetes.list '^[^#]' /etc/apt/sources.list* |
    grep -qF "$1" || add_repository kubernetes "$1/Release.key" "$1/ /"
  has containerd || (
    # shellcheck disable=SC1091
    . /etc/os-release
    docker=https://download.docker.com/linux/$ID
    add_repository docker "$docker/gpg" "$docker $VERSION_CODENAME stable"
  )
  apt_get update
  if ! has containerd; then
    apt_get install --no-install-recommends containerd.io
    apt-mark hold containerd.io >/dev/null
  fi
  hold_packages "$2" kubeadm
}

missing_files() {
  for digest; do [ -e "$DATA/files/$digest" ] || echo "$digest"; done
}

# sign_off RUNTIME IMAGES FILE...: notes what was applied, and drops the uploads that only the last settings named.
sign_off() {
  note runtime "$1"
  note images "$2"
  shift 2
  before=$(cat "$DATA/kept" 2>/dev/null) || :
  for digest in $before; do
    case " $* " in *" $digest "*) ;; *) rm -f "$DATA/files/$digest" ;; esac
  done
  note kept "$*"
}

# place DIGEST PATH [DIGEST PATH]...
place() {
  while [ $# -gt 0 ]; do
    if ! cmp -s "$DATA/files/$1" "$2" || [ ! -x "$2" ]; then
      mkdir -p "${2%/*}"
      cp "$DATA/files/$1" "$2.new"
      chmod 755 "$2.new"
      mv -f "$2.new" "$2"
    fi
    shift 2
  done
}

# The marks last until the next boot, reset or repair, since the kubelet may collect an unused image.
import_images() {
  for digest; do
    [ ! -e "$SCRATCH/imported-$digest" ] || continue
    if gzip -l "$DATA/files/$digest" >/dev/null 2>&1; then
      gzip -dc <"$DATA/files/$digest" | ctr -n k8s.io images import -
    else
      ctr -n k8s.io images import "$DATA/files/$digest"
    fi
    : >"$SCRATCH/imported-$digest"
  done
}

# sandbox_image VERSION REPOSITORY
sandbox_image() {
  found=$(kubeadm version -o short)
  case $found in "v$1" | "v$1"[-+]*) ;; *) fail "kubeadm is $found, not v$1" ;; esac
  kubeadm config images list --kubernetes-version "v$1" --image-repository "$2" 2>/dev/null | grep '/pause:'
}

# What the packages would have brought.
write_units() {
  # shellcheck disable=SC2016
  write /etc/systemd/system/kubelet.service '[Unit]
Description=Kubernetes node agent
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target'
  [ ! -e /usr/local/bin/containerd ] || write /etc/systemd/system/containerd.service '[Unit]
Description=containerd container runtime
After=network.target

[Service]
ExecStart=/usr/local/bin/containerd
Type=notify
Delegate=yes
KillMode=process
Restart=always
RestartSec=5
TasksMax=infinity
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target'
}

# configure CONTAINERD_TOML KUBELET_FLAGS
configure() {
  containerd=/etc/containerd/config.toml
  write "$SCRATCH/containerd.yaml" "$1"
  containerd --config "$SCRATCH/containerd.yaml" config dump >/dev/null
  [ ! -e "$containerd" ] || [ -e "$containerd.orig" ] || cp -p "$containerd" "$containerd.orig"
  # It may hold a registry's password.
  (umask 077 && write "$containerd" "$1")
  write /etc/default/kubelet "KUBELET_EXTRA_ARGS=\"$2\""
  write /etc/modules-load.d/kubernetes.conf 'overlay
br_netfilter'
  write /etc/sysctl.d/90-kubernetes.conf 'net.ipv4.ip_forward = 1
net.bridge.bridge-nf-call-iptables = 1
net.bridge.bridge-nf-call-ip6tables = 1'
  [ -d /proc/sys/net/bridge ] || modprobe br_netfilter
  sysctl -qp /etc/sysctl.d/90-kubernetes.conf
  systemctl daemon-reload
  systemctl -q enable containerd kubelet
  systemctl restart containerd
}

forward_ipv6() {
  write /etc/sysctl.d/90-kubernetes-ipv6.conf 'net.ipv6.conf.all.forwarding = 1
net.ipv6.conf.default.forwarding = 1'
  sysctl -qp /etc/sysctl.d/90-kubernetes-ipv6.conf
}
