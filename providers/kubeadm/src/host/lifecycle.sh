# shellcheck shell=sh
# kubeadm's part in a node's life. All of it runs through `exclusively`.

CONFIG=$SCRATCH/kubeadm.yaml
BACKUPS=/var/backups/groundplan

# Leaves etcd's membership alone: that is changed from a node that stays, where it can be checked.
wipe() {
  note unfinished yes
  systemctl stop kubelet 2>/dev/null || :
  # Without these, kubeadm does not wait for an API that may be gone.
  rm -f "$KUBE/admin.conf" "$KUBE/super-admin.conf"
  if has kubeadm && systemctl -q is-active containerd; then
    kubeadm reset --force --skip-phases remove-etcd-member --cri-socket unix:///run/containerd/containerd.sock
  fi
  rm -rf "$KUBE"/*.conf "$KUBE/pki" "$KUBE"/manifests/* "$KUBE/tmp" /var/lib/etcd/member /var/lib/kubelet/pki
  for tool in iptables ip6tables; do
    if rules=$("$tool-save" 2>/dev/null) && [ -n "$rules" ]; then
      printf '%s\n' "$rules" | grep -v 'KUBE-\|CNI-' | "$tool-restore" || :
    fi
  done
  ip link delete cni0 2>/dev/null || :
  rm -rf /var/lib/cni "$SCRATCH/cache"
  rm -f "$SCRATCH"/imported-*
  for name in owner unfinished unsettled runtime images; do rm -f "$DATA/$name"; done
}

reset() {
  wipe
  systemctl -q disable kubelet 2>/dev/null || :
  rm -rf /etc/cni/net.d/*
}

# enter init|join DOCUMENTS OWNER [FLAG]...
enter() {
  verb=$1
  write "$CONFIG" "$2"
  note unfinished yes
  note owner "$3"
  shift 3
  kubeadm "$verb" --config "$CONFIG" "$@"
  rm "$DATA/unfinished"
}

# kubeadm only warns about a misspelt field of the kubelet or kube-proxy.
check_documents() {
  said=$(printf '%s\n' "$1" | kubeadm config validate --config /dev/stdin 2>&1) || fail "$said"
  case $said in *'unknown field'*) fail "$said" ;; esac
}

# phase DOCUMENTS NAME...
phase() {
  write "$CONFIG" "$1"
  shift
  kubeadm init phase "$@" --config "$CONFIG"
}

reissue_serving_certificate() {
  for part in crt key; do mv "$KUBE/pki/apiserver.$part" "$KUBE/pki/apiserver.$part.old"; done
  if phase "$1" certs apiserver; then
    rm "$KUBE"/pki/apiserver.*.old
  else
    for part in crt key; do mv "$KUBE/pki/apiserver.$part.old" "$KUBE/pki/apiserver.$part"; done
    return 1
  fi
}

# upgrade DOCUMENTS apply VERSION | upgrade DOCUMENTS node. Forcing would also skip kubeadm's own checks.
upgrade() {
  write "$CONFIG" "$1"
  shift
  echo y | kubeadm upgrade "$@" --config "$CONFIG"
  # Each holds a copy of etcd's data, and the snapshot serves better.
  rm -rf "$KUBE"/tmp/kubeadm-backup-etcd-*
}

# The kubelet starts it again. Watches would keep it from ending for a minute, so it gets five seconds.
stop_api_server() {
  server=$(container_of kube-apiserver)
  [ -n "$server" ] || return 0
  ctr -n k8s.io tasks kill --signal TERM "$server" || :
  sleep 5
  ctr -n k8s.io tasks kill --signal KILL "$server" 2>/dev/null || :
}

fetch_kubelet_configuration() { kubeadm upgrade node phase kubelet-config; }

renew_certificates() {
  write "$CONFIG" "$1"
  kubeadm certs renew all --config "$CONFIG"
  for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do replace_pod "$component"; done
}

# A changed manifest makes a new pod at once, where a killed container would wait out its back-off.
replace_pod() {
  old=$(container_of "$1")
  sed -e '/^    groundplan.dev.renewed:/d' -e "s|^  labels:\$|&\n    groundplan.dev/renewed: \"$(date +%s)\"|" \
    "$KUBE/manifests/$1.yaml" >"$KUBE/.manifest"
  chmod 600 "$KUBE/.manifest"
  mv "$KUBE/.manifest" "$KUBE/manifests/$1.yaml"
  systemctl -q is-active kubelet || return 0
  for _ in $(seq 150); do
    new=$(container_of "$1")
    [ -z "$new" ] || [ "$new" = "$old" ] || return 0
    sleep 2
  done
  fail "$1 did not start again"
}

restart_kubelet() {
  systemctl -q enable --now containerd
  systemctl -q enable kubelet
  systemctl restart kubelet
  date +%s
}

restart_containerd() {
  systemctl restart containerd
  rm -f "$SCRATCH"/imported-*
}

# Prints the new backup's directory last. Five are kept.
back_up() {
  umask 077
  etcd_control snapshot save /var/lib/etcd/groundplan.db
  rm -rf "$BACKUPS/.new"
  mkdir -p "$BACKUPS/.new"
  mv /var/lib/etcd/groundplan.db "$BACKUPS/.new/etcd.db"
  cp -a "$KUBE/pki" "$KUBE/manifests" "$BACKUPS/.new"
  backup=$BACKUPS/$(date -u +%Y%m%dT%H%M%SZ)
  mv -T "$BACKUPS/.new" "$backup"
  printf '%s\n' "$BACKUPS"/2*Z | head -n -5 | xargs -r rm -rf
  echo "$backup"
}

settle() { rm -f "$DATA/unsettled"; }
