---
__reservation_flags_program: /usr/local/libexec/labslurm/reservation-flags
__reservation_flags_unit: /etc/systemd/system/labslurm-reservations
