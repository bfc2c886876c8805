"""What a job's CPUs and cards count for in fair share."""

from labslurm.cluster.model import Cluster
from labslurm.config.model import Config

CPUS_PER_GPU = 16


def billing_weights(config: Config, cluster: Cluster) -> str:
    """A job that runs has the type of each of its cards, whether or not it asked for one."""
    fractions = {gpu.type: gpu.fraction for node in cluster.nodes for gpu in node.offered}
    given = config.accounting.gpu_weights
    cards = {name: CPUS_PER_GPU * given.get(name, fractions[name]) for name in sorted(fractions)}
    are_alike = all(weight == CPUS_PER_GPU for weight in cards.values())
    weights = {"gpu": CPUS_PER_GPU} if are_alike else {f"gpu:{name}": weight for name, weight in cards.items()}
    weights |= {f"shard:{name}": cards[name] / count for name, count in sorted(cluster.shards_per_card.items())}
    return ",".join(["CPU=1", *(f"GRES/{name}={round(weight, 4):g}" for name, weight in weights.items())])
