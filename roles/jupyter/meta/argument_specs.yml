---
argument_specs:
  main:
    short_description: Install JupyterHub and JupyterLab at /opt/labslurm-jupyter, from wheels
    description: That is a link to a virtual environment. An earlier one stays for as long as a process runs from it.
    options:
      jupyter_enabled:
        description: False removes it.
        type: bool
      jupyter_name:
        description: The name of the environment, which must change when the wheels do.
      jupyter_wheels:
        description: A tar archive of wheels on this machine, pip's among them. Needed only where that environment is missing.
