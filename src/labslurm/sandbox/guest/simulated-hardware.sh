#!/bin/sh
# Runs first at every boot of a sandbox host.
set -eu

# nspawn mounts the v1 controllers read-only, and Slurm confines jobs by writing to them.
for hierarchy in $(findmnt --list --noheadings --types cgroup --output TARGET); do
    mount -o remount,bind,rw "$hierarchy"
done

# The host sees its own cards in place of the machine's devices.
if [ ! -d /sys/bus/pci ]; then
    mount -t tmpfs -o mode=755 tmpfs /sys/bus
    mkdir /sys/bus/pci
fi
mount --bind /run/simulated-hardware/pci /sys/bus/pci
if [ -d /run/simulated-hardware/driver/nvidia-caps ]; then
    mount --bind /run/simulated-hardware/driver /proc/driver
fi
