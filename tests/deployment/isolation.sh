# What the scripts that start an engine share. Source it; do not run it.
# shellcheck shell=bash

say() {
  printf '==> %s\n' "$*" >&2
}

# Repeats a command until it succeeds, for up to two minutes.
wait_for() {
  local deadline=$((SECONDS + 120))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { say "Gave up waiting for: $*" && exit 1; }
    sleep 0.5
  done
}

# Starts the calling script again in new namespaces, which have no route out and end with all that ran in them.
# There, `work` is an empty folder and `cgroup` names a control group. Both are removed afterwards.
isolate() {
  if [[ -n ${TEST_WORK_DIR:-} ]]; then
    work=$TEST_WORK_DIR cgroup=$(basename "$TEST_WORK_DIR")
    # Hides the sockets of the machine's own engines.
    mount -t tmpfs tmpfs /run
    mount --make-rshared /
    ip link set lo up
    return
  fi
  ((EUID == 0)) || { say "This needs root, to make namespaces." && exit 1; }
  work=$(mktemp -d /var/tmp/architect-XXXXXX)
  cgroup=$(basename "$work")
  trap remove_leftovers EXIT
  TEST_WORK_DIR=$work unshare --net --mount --uts --pid --fork --kill-child --mount-proc tini -- "$0" "$@"
  exit
}

remove_leftovers() {
  find /sys/fs/cgroup -depth -type d -path "*/$cgroup*" -exec rmdir {} +
  rm -rf "$work"
}
