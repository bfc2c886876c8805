---
- name: Look for the service
  ansible.builtin.stat:
    path: "{{ __log_forwarding_unit }}"
  register: log_forwarding_found

- name: Stop log forwarding
  ansible.builtin.systemd_service:
    name: labslurm-logs
    enabled: false
    state: stopped
  when: log_forwarding_found.stat.exists

# The rule for pruning stays for as long as there may be something to prune.
- name: Remove its files
  labslurm_files:
    absent: ["{{ __log_forwarding_conf }}", "{{ __log_forwarding_unit }}", "{{ __log_forwarding_program }}"]
