#!/bin/sh
# Runs early at every boot of a sandbox's virtual machine.
set -eu

modprobe --all virtio_net button evdev
address=$(sed 's/.*sandbox_address=//' /proc/cmdline)
ip address add "$address/24" broadcast + dev eth0
ip link set eth0 up

# The host sees its own cards in place of QEMU's devices.
ln -s /usr/lib/simulated-cards /run/simulated-hardware
mount --bind /run/simulated-hardware/pci /sys/bus/pci
