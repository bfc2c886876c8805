---
apptainer_scratch: ""
apptainer_command: /usr/local/bin/apptainer
