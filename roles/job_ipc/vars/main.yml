---
__job_ipc_drop_in: /etc/systemd/logind.conf.d/zz-labslurm.conf
__job_ipc_program: /usr/local/libexec/labslurm/sweep-ipc
__job_ipc_unit: /etc/systemd/system/labslurm-sweep-ipc
