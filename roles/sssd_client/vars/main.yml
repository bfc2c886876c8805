---
# An sshd that got its port from ssh.socket dies of a reload. Logins outlive a restart.
__sssd_client_reload_sshd: >-
  if systemctl -q is-active ssh.socket; then systemctl try-restart ssh; else systemctl try-reload-or-restart ssh; fi
