---
__login_limits_program: /usr/local/libexec/labslurm/limit-logins
__login_limits_settings: /etc/labslurm-login-limits.json
__login_limits_hook: /etc/systemd/system/user-runtime-dir@.service.d/labslurm.conf
# Their names come early, so that an administrator's own drop-ins win.
__login_limits_slurmctld: /etc/systemd/system/slurmctld.service.d/10-labslurm-logins.conf
__login_limits_slice: /etc/systemd/system/system.slice.d/10-labslurm-logins.conf
