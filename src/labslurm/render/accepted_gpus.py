"""The cards that gres.conf was written for, which a node checks before its slurmd starts."""

import json

from labslurm.cluster.model import Node

FILE_NAME = "accepted-gpus.json"


def accepted_gpus(node: Node) -> str:
    cards = {
        gpu.card.uuid: {**gpu.card.model_dump(exclude={"instances"}), "excluded": gpu.excluded} for gpu in node.gpus
    }
    for index, gpu in enumerate(node.indexed):
        if gpu.instance:
            cards[gpu.card.uuid].setdefault("instances", []).append({**gpu.instance.model_dump(), "index": index})
    return json.dumps(list(cards.values()), indent=2) + "\n"
