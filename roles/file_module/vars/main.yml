---
# The package onhost, as a checkout and as a wheel have it.
file_module_onhost: "{{ [role_path ~ '/../../src/labslurm/onhost', role_path ~ '/../../../onhost'] | select('directory') | first | realpath }}"
