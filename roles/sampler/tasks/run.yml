---
- name: Place the code of the sampler
  ansible.builtin.include_role:
    name: onhost

- name: Run the sampler
  labslurm_files:
    files:
      - path: "{{ __sampler_program }}"
        content: "{{ lookup('ansible.builtin.file', 'sample-gpus', rstrip=false) }}"
        mode: "0755"
      - path: "{{ __sampler_settings }}"
        content: "{{ lookup('ansible.builtin.template', 'settings.json.j2') }}"
        mode: "0600"
      - path: "{{ __sampler_unit }}"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-sampler.service', rstrip=false) }}"
    service:
      name: labslurm-sampler
      restart: "{{ 'always' if sampler_restart else 'on_change' }}"
