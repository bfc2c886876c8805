"""Patching and rebooting the hosts, and keeping unattended upgrades from the driver."""
