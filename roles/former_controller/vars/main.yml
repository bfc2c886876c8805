---
__former_controller_unit: /etc/systemd/system/labslurm-former-controller
