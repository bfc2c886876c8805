---
- name: Place or remove the task prolog for the fast network
  labslurm_files:
    files: "{{ [prolog] if fast_network_range else [] }}"
    absent: "{{ [] if fast_network_range else [prolog.path] }}"
  vars:
    prolog:
      path: /etc/slurm/task-prolog.d/labslurm-fast-network
      mode: "0755"
      content: "{{ lookup('ansible.builtin.template', 'task-prolog.j2') }}"
