# yaml-language-server: $schema=../docs/labslurm.schema.json
# This file is optional, and so is each key. docs/reference/configuration.md lists them all.

cluster: lab

# Which address to use, on hosts that have several.
network: 192.0.2.0/24

slurm:
  # Left out, a new cluster gets a build with no known vulnerability, and the file follows it through upgrades.
  # version: "26.05"
  # Any slurm.conf key. null removes one that labslurm would write.
  settings:
    MaxArraySize: 10001

partitions:
  main:
    nodes: compute[0-3]
    default: true
    max_time: 2-00:00:00
    default_time: 04:00:00
  # Its hosts come from [partition_big] in the inventory.
  big:
    max_time: INFINITE
    allow_groups: [vision]

nodes:
  compute[0-1]:
    features: [nvme]
  # compute3:
  #   exclude_gpus: ["0000:3b:00.0"]

# Your own GPU type for a product, as nvidia-smi names it.
gpu_types:
  NVIDIA RTX A6000: a6000
