# shellcheck shell=sh
# How a node was set up, for an import. Nothing is written.

# Each ends with a null character. A kubelet that is stopped has none.
kubelet_arguments() {
  process=$(systemctl show --property MainPID --value kubelet)
  [ "$process" = 0 ] || cat "/proc/$process/cmdline"
}

file_if_present() { [ ! -e "$1" ] || cat "$1"; }

# Nothing for a kubelet that is no package. Otherwise "packaged", and then the flat repositories that offer it.
kubelet_origin() {
  [ "$(dpkg-query -W -f "\${db:Status-Status}" kubelet 2>/dev/null)" = installed ] || return 0
  echo packaged
  apt-cache -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= madison kubelet 2>/dev/null |
    sed -n 's/.*| \([^ ]*\)  *Packages$/\1/p'
}

# The flags and fields of the static pods that differ from what kubeadm would write for this version, without values.
static_pod_edits() {
  if ! changes=$(timeout 30 kubeadm upgrade diff "$1" 2>/dev/null); then
    echo "unknown, since kubeadm upgrade diff failed"
    return
  fi
  printf '%s\n' "$changes" |
    sed -n -e 's/^[-+] *- \(--[a-z0-9-]*\).*/\1/p' -e 's/^[-+] [ -]*\([A-Za-z]*\):.*/\1/p' | sort -u
}

# The names and addresses in the API server's certificate, but for the one that it advertises.
serving_names() {
  openssl x509 -in "$KUBE/pki/apiserver.crt" -noout -ext subjectAltName | tr , '\n' |
    sed -n -e 's/^ *DNS://p' -e 's/^ *IP Address://p' | grep -vxF "$(advertised)"
}
