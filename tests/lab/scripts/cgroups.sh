# shellcheck shell=bash
# Every process of a lab is in a cgroup of the lab's, in each hierarchy: once they are removed, nothing runs.

# Sets `cgroups` to the directory called $1 below this process's cgroup, in each hierarchy.
find_cgroups() {
  local controllers path mount
  cgroups=()
  while IFS=: read -r _ controllers path; do
    mount=/sys/fs/cgroup/${controllers#name=}
    [[ -n $controllers || ! -d $mount/unified ]] || mount+=unified
    cgroups+=("$mount${path%/}/$1")
  done </proc/self/cgroup
}

make_cgroups() {
  local cgroup file
  mkdir "${cgroups[@]}"
  for cgroup in "${cgroups[@]}"; do
    # In version 1, a new cpuset is empty and takes no process.
    [[ -e $cgroup/cpuset.effective_cpus ]] || continue
    for file in cpuset.cpus cpuset.mems; do echo "$(<"$cgroup/../$file")" >"$cgroup/$file"; done
  done
}

join_cgroups() {
  local cgroup
  for cgroup in "${cgroups[@]}"; do echo 0 >"$cgroup/cgroup.procs"; done
}

# Returns when the processes in them have ended. A frozen process does not, even when killed.
remove_cgroups() {
  local cgroup attempt
  for cgroup in "${cgroups[@]}"; do
    for ((attempt = 0; attempt < 1200; attempt++)); do
      find "$cgroup" -depth -type d -delete 2>/dev/null || true
      [[ -d $cgroup ]] || break
      find "${cgroups[@]}" -name freezer.state -exec sh -c 'echo THAWED | tee "$@"' sh {} + &>/dev/null || true
      sleep 0.1
    done
  done
}
