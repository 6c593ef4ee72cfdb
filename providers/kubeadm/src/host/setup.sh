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

# The names of the static pods' flags that differ from what kubeadm would write for this version.
edited_flags() {
  timeout 30 kubeadm upgrade diff "$1" 2>/dev/null | sed -n 's/^[-+] *- \(--[a-z0-9-]*\).*/\1/p' | sort -u
}
