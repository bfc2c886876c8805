#!/bin/sh
# One boot of one host, run in the host's folder and in new mount and network namespaces.
# Nothing that is mounted here shows on the machine, or outlives the boot. Usage: boot.sh CGROUP...
set -eu
: "${HOST:?}" "${IMAGE:?}" "${ADDRESS:?}" "${MAC:?}" "${BRIDGE:?}" "${PORT:?}" "${KEEPER_PID:?}"

# Under cgroup v2 nspawn can hand controllers to the host only if it is alone in its cgroup.
for cgroup; do
    echo $$ >"$cgroup/cgroup.procs"
done

ip link add eth0 address "$MAC" type veth peer name "$PORT" netns "$KEEPER_PID"
nsenter --target "$KEEPER_PID" --net ip link set "$PORT" addrgenmode none master "$BRIDGE"
nsenter --target "$KEEPER_PID" --net ip link set "$PORT" up
ip address add "$ADDRESS/24" broadcast + dev eth0
ip link set eth0 up
ip link set lo up

mount -t overlay overlay -o "lowerdir=$IMAGE,upperdir=$PWD/disk,workdir=$PWD/work" root

# nspawn keeps files here for each machine name, and leaves them behind when it is killed.
mkdir -p /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn

# /tmp stays on the disk. A host may have a firewall. Slurm fences devices with bpf() under cgroup v2.
# labslurm takes slurmctld's listening socket with pidfd_getfd(), as it can on a server.
export SYSTEMD_NSPAWN_TMPFS_TMP=0 SYSTEMD_NSPAWN_LOCK=0
exec systemd-nspawn --boot --directory="$PWD/root" --machine="$HOST" \
    --register=no --keep-unit --settings=no --console=passive \
    --resolv-conf=off --timezone=off --link-journal=no \
    --network-namespace-path="/proc/$$/ns/net" --capability=CAP_NET_ADMIN --system-call-filter='bpf pidfd_getfd' \
    --bind-ro="$PWD/hardware:/run/simulated-hardware"
