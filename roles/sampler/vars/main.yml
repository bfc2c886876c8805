---
__sampler_settings: /etc/labslurm-sampler.json
__sampler_unit: /etc/systemd/system/labslurm-sampler.service
__sampler_program: /usr/local/libexec/labslurm/sample-gpus
