#!/bin/sh
# The shell for OpenSSH's ProxyJump and ProxyCommand: the administrator's own, without the password of the host behind.
SHELL=$LABSLURM_SHELL
unset LABSLURM_SSH_PASSWORD LABSLURM_SHELL SSH_ASKPASS SSH_ASKPASS_REQUIRE
exec "$SHELL" "$@"
