---
- name: Install the unit that turns hardware threads off
  labslurm_files:
    files:
      - path: /etc/systemd/system/labslurm-smt.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-smt.service', rstrip=false) }}"

- name: Choose whether it runs at boot
  ansible.builtin.systemd_service:
    name: labslurm-smt
    daemon_reload: true
    enabled: "{{ smt_disabled }}"

# `slurmd -C` reads that cache, which would tell of the old threads until slurmd restarts.
- name: Switch hardware threads
  ansible.builtin.shell: >-
    echo {{ smt_switch | quote }} >/sys/devices/system/cpu/smt/control &&
    rm -f /var/spool/slurmd/hwloc_topo_whole.xml
  changed_when: true
  when: smt_switch | length > 0

- name: Remove the unit
  labslurm_files:
    absent: [/etc/systemd/system/labslurm-smt.service]
  when: not smt_disabled
