#!/bin/sh
# OpenSSH asks this program for the password. Any other question, such as whether to trust a key, gets no answer.
case $1 in
  *[Pp]assword*) printf '%s\n' "$LABSLURM_SSH_PASSWORD" ;;
  *) exit 1 ;;
esac
