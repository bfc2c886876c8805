---
# systemd_service fails where the unit is missing.
- name: Stop log forwarding  # noqa: command-instead-of-module
  ansible.builtin.command:
    cmd: systemctl disable --now labslurm-logs
    removes: "{{ __log_forwarding_unit }}"

# The rule for pruning stays for as long as there may be something to prune.
- name: Remove its files
  labslurm_files:
    absent: ["{{ __log_forwarding_conf }}", "{{ __log_forwarding_unit }}", "{{ __log_forwarding_program }}"]
