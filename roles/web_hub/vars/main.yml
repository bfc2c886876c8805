---
__web_hub_code: /opt/labslurm-hub
__web_hub_settings: /etc/labslurm-hub.json
__web_hub_unit: /etc/systemd/system/labslurm-hub.service
__web_hub_sources: [onhost/*.py, onhost/lab/*.py, web/*.py, web/pages/*.py, web/templates/*, web/static/*]
