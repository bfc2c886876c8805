---
slurm_enrol_enabled: true
slurm_enrol_account: users
slurm_enrol_required: true
slurm_enrol_teams: false
slurm_enrol_restart: false
