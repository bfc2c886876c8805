---
# For labslurm.yml: a partition `low`, whose jobs use idle nodes and go back to the queue when `main` needs them.
slurm:
  settings:
    PreemptType: preempt/partition_prio
    PreemptMode: REQUEUE
partitions:
  main:
    default: true
    priority: 10
    settings: {PreemptMode: "OFF"}
  low:
    priority: 1
