---
- name: Tell unattended-upgrades what to leave alone
  labslurm_files:
    files: "{{ [{'path': path, 'content': content}] if hold_drivers_patterns else [] }}"
    absent: "{{ [] if hold_drivers_patterns else [path] }}"
  vars:
    path: /etc/apt/apt.conf.d/51labslurm-drivers
    content: |
      // Written by labslurm, for updates.hold_drivers. `labslurm update` installs these, one empty node at a time.
      Unattended-Upgrade::Package-Blacklist {
      {% for pattern in hold_drivers_patterns %}
          "{{ pattern }}";
      {% endfor %}
      };
