# One Kubernetes node, with no network policies, metrics or ingress controller. Source it; do not run it.
# shellcheck shell=bash source-path=SCRIPTDIR

source "$(dirname "${BASH_SOURCE[0]}")/stand-ins.sh"

node_address=10.88.0.1
service_range=10.96.0.0/24

start_node() {
  export_images
  shield_machine
  start_containerd
  start_kubelet
  kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 &>"$work/scheduler.log" &
  ip route add "$service_range" dev pods
  # Asking for no connections leaves the kernel's limit as it is.
  kube-proxy --kubeconfig "$KUBECONFIG" --conntrack-max-per-core 0 --masquerade-all &>"$work/proxy.log" &
  serve_names &>"$work/names.log" &
  provide_volume first
  provide_volume second
  wait_for kubectl wait node --all --for condition=Ready
}

image_named() {
  sed -n "s/^ *image: \($1:.*\)/\1/p" "$root"/k8s/*/"$1/$1.yaml"
}

# Builds Architect's images, and gives stand-ins the names of the others.
export_images() {
  local nats postgres arguments=(--build-arg BINARIES --build-arg DEBIAN_IMAGE --quiet "$root")
  nats=$(image_named nats) postgres=$(image_named postgres)
  start_docker
  import_stand_ins
  docker build --tag architect:local "${arguments[@]}"
  docker build --tag architect-runner:local --target runner --build-arg NSJAIL "${arguments[@]}"
  docker build --tag architect-browser:local --target browser "${arguments[@]}"
  docker tag "$NATS_IMAGE" "$nats"
  docker build --quiet --tag "$postgres" --build-arg DEBIAN_IMAGE "$here/postgres"
  printf 'FROM %s\nENTRYPOINT ["tini", "--", "sleep", "infinity"]' "$DEBIAN_IMAGE" |
    docker build --quiet --tag stand-in/pause -
  docker save --output "$work/images.tar" architect{,-runner,-browser}:local "$nats" "$postgres" stand-in/pause
  stop_docker
  iptables --policy FORWARD ACCEPT
}

# kubelet writes to fixed folders, and wants settings of the whole kernel. Here it sees copies of both.
shield_machine() {
  local folder setting copy
  for folder in /var/lib /var/log; do
    mount -t tmpfs tmpfs "$folder"
  done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p "$work")
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

start_containerd() {
  mkdir "$work/cni"
  cat >"$work/cni/pods.conflist" <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "${node_address%.*}.0/24", "routes": [{"dst": "$service_range"}]}}]}
EOF
  cat >"$work/containerd.toml" <<EOF
version = 2
root = "$work/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/stand-in/pause:latest"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$work/cni" }
EOF
  containerd --config "$work/containerd.toml" &>"$work/containerd.log" &
  wait_for ctr version
  ctr --namespace k8s.io images import "$work/images.tar"
}

start_kubelet() {
  local controller
  if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
    mkdir -p "/sys/fs/cgroup/$cgroup"
  else
    for controller in /sys/fs/cgroup/*/; do mkdir -p "$controller$cgroup"; done
  fi
  install -D "$root/deploy/profiles/seccomp.json" "$work/kubelet/seccomp/architect-sandbox.json"
  cat >"$work/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupRoot: /$cgroup
clusterDNS: [$node_address]
clusterDomain: cluster.local
evictionHard: { nodefs.available: 1Gi }
failSwapOn: false
imageGCHighThresholdPercent: 100
protectKernelDefaults: true
resolvConf: ""
volumePluginDir: $work/volume-plugins
EOF
  kubelet --config "$work/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$work/kubelet" --node-ip "$node_address" \
    &>"$work/kubelet.log" &
}

# In place of CoreDNS. dnsmasq reads the folder again when a file in it changes.
serve_names() {
  local line='{{.spec.clusterIP}} {{.metadata.name}}.{{.metadata.namespace}}.svc.cluster.local{{"\n"}}'
  mkdir "$work/names"
  dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ --hostsdir="$work/names" &
  kubectl get services --all-namespaces --watch --output "go-template=$line" | while read -r entry; do
    echo "$entry" >"$work/names/${entry#* }"
  done
}

provide_volume() {
  mkdir "$work/$1-volume"
  kubectl create --filename - <<EOF
apiVersion: v1
kind: PersistentVolume
metadata: { name: $1 }
spec:
  capacity: { storage: 10Gi }
  accessModes: [ReadWriteOnce]
  local: { path: $work/$1-volume }
  nodeAffinity:
    required: { nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: Exists }] }] }
EOF
}
