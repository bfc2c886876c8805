"""The cards that gres.conf was written for, which a node checks before its slurmd starts."""

import json

from labslurm.cluster.model import Node

FILE_NAME = "accepted-gpus.json"


def accepted_gpus(node: Node) -> str:
    return json.dumps([{**gpu.card.model_dump(), "excluded": gpu.excluded} for gpu in node.gpus], indent=2) + "\n"
