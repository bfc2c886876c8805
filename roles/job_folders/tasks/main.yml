---
- name: Make the scratch folder if it is missing
  ansible.builtin.command:
    argv: [install, --directory, --mode=1777, --, "{{ job_folders_path }}"]
    creates: "{{ job_folders_path }}"
  when: job_folders_path | length > 0

- name: Install the scripts that make and remove a job's folder
  labslurm_files:
    files:
      - {path: /etc/slurm/prolog.d/labslurm-scratch, mode: "0755", content: "{{ lookup('ansible.builtin.template', 'prolog.j2') }}"}
      - {path: /etc/slurm/epilog.d/labslurm-scratch, mode: "0755", content: "{{ lookup('ansible.builtin.template', 'epilog.j2') }}"}
      - {path: /etc/slurm/task-prolog.d/00-labslurm-scratch, mode: "0755", content: "{{ lookup('ansible.builtin.template', 'task-prolog.j2') }}"}
  when: job_folders_path | length > 0

- name: Remove the scripts that make and remove a job's folder
  labslurm_files:
    absent: [/etc/slurm/prolog.d/labslurm-scratch, /etc/slurm/epilog.d/labslurm-scratch, /etc/slurm/task-prolog.d/00-labslurm-scratch]
  when: job_folders_path | length == 0
