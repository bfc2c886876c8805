---
- name: Run the service that closes the cards
  labslurm_files:
    files:
      - path: "{{ __gpus_need_job_programs }}/device_filter.py"
        content: "{{ lookup('ansible.builtin.file', 'gpu_guard/device_filter.py', rstrip=false) }}"
      - path: "{{ __gpus_need_job_programs }}/earlier_work.py"
        content: "{{ lookup('ansible.builtin.file', 'gpu_guard/earlier_work.py', rstrip=false) }}"
      - path: "{{ __gpus_need_job_programs }}/logins.py"
        content: "{{ lookup('ansible.builtin.file', 'gpu_guard/logins.py', rstrip=false) }}"
      - path: "{{ __gpus_need_job_programs }}/guard.py"
        content: "{{ lookup('ansible.builtin.file', 'gpu_guard/guard.py', rstrip=false) }}"
      - path: "{{ __gpus_need_job_settings }}"
        content: "{{ settings | to_nice_json }}\n"
      - path: "{{ __gpus_need_job_unit }}"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-gpu-guard.service', rstrip=false) }}"
    service:
      name: labslurm-gpu-guard
      unmask: true
      restart: "{{ 'always' if gpus_need_job_restart else 'on_change' }}"
  vars:
    settings:
      cgroups: "{{ gpus_need_job_cgroups }}"
      groups: "{{ gpus_need_job_groups }}"
      users: "{{ gpus_need_job_users }}"
      open_minors: "{{ gpus_need_job_open_minors }}"
