---
# What every scenario shares. Molecule boots the sandbox, and the tests drive labslurm on it as a user would.
dependency:
  name: galaxy
  enabled: false
prerun: false
ansible:
  env:
    LABSLURM_SANDBOX: ${SANDBOX_PREFIX:-test}-${MOLECULE_SCENARIO_NAME}
    PYTHONWARNINGS: ignore
  playbooks:
    create: ../shared/create.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
verifier:
  name: testinfra
  directory: .
  options:
    verbose: true
    exitfirst: true
    durations: "5"
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
