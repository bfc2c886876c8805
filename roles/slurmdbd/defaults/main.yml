---
slurmdbd_enabled: true
slurmdbd_restart: false
slurmdbd_config_dir: /etc/slurm
slurmdbd_data_dir: /var/lib/slurmdbd-mariadb
slurmdbd_port: 6819
slurmdbd_own_address_only: false
slurmdbd_buffer_mb: 256
slurmdbd_mariadb_root: ""
