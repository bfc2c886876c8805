---
- name: Put the plain commands back
  ansible.builtin.file:
    path: /usr/local/bin/{{ item }}
    src: "{{ slurm_enrol_prefix }}/bin/{{ item }}"
    state: link
    force: true
    follow: false
  loop: [salloc, sbatch, srun]

- name: Look for labslurm-enrol.socket
  ansible.builtin.stat:
    path: /etc/systemd/system/labslurm-enrol.socket
  register: slurm_enrol_unit

- name: Stop listening for new users
  when: slurm_enrol_unit.stat.exists
  ansible.builtin.systemd_service:
    name: labslurm-enrol.socket
    enabled: false
    state: stopped

- name: Remove the enrolment service
  labslurm_files:
    absent:
      - /etc/systemd/system/labslurm-enrol.socket
      - /etc/systemd/system/labslurm-enrol@.service
      - /usr/local/libexec/labslurm/enrol
