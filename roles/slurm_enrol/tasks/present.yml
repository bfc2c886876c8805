---
- name: Wrap the commands that submit jobs
  vars:
    __slurm_enrol_wrapper: "{{ lookup('ansible.builtin.template', 'wrapper.j2') }}"
  labslurm_files:
    files:
      - path: /usr/local/libexec/labslurm/enrol
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/enrol.py') }}\n"
        mode: "0755"
      - {path: /etc/systemd/system/labslurm-enrol.socket, content: "{{ lookup('ansible.builtin.file', 'enrol.socket') }}\n"}
      - path: /etc/systemd/system/labslurm-enrol@.service
        content: "{{ lookup('ansible.builtin.template', 'enrol.service.j2') }}"
      - {path: /usr/local/bin/salloc, content: "{{ __slurm_enrol_wrapper | replace('COMMAND', 'salloc') }}", mode: "0755"}
      - {path: /usr/local/bin/sbatch, content: "{{ __slurm_enrol_wrapper | replace('COMMAND', 'sbatch') }}", mode: "0755"}
      - {path: /usr/local/bin/srun, content: "{{ __slurm_enrol_wrapper | replace('COMMAND', 'srun') }}", mode: "0755"}
  register: slurm_enrol_placed

- name: Listen for new users
  ansible.builtin.systemd_service:
    name: labslurm-enrol.socket
    daemon_reload: true
    enabled: true
    state: "{{ 'restarted' if slurm_enrol_restart or slurm_enrol_placed is changed else 'started' }}"
