"""The disk space that Prometheus takes for a year of 20 nodes with 8 busy cards each."""

import random
import subprocess
import tempfile
from pathlib import Path

from benchmarks.timing import ratio
from labslurm.config.monitoring import Monitoring
from labslurm.features.monitoring.files import SCRAPE_SECONDS

NODES, CARDS, DISKS, HOURS = 20, 8, 4, 6
# Blocks start at a multiple of their length.
START = 1_800_000_000 // (HOURS * 3600) * (HOURS * 3600)


def _series_of_node(chance):
    """Each name with a function from the time to a value. Whatever can vary does so at every scrape."""

    def steady(value):
        return lambda _: value

    def noisy(low, high, step):
        return lambda _: round(chance.randint(low, high) * step, 6)

    def clock(now):
        return now + chance.random() / 50

    card = {
        "utilization_ratio": noisy(60, 100, 0.01),
        "memory_used_bytes": noisy(20_000, 20_100, 2**20),
        "memory_total_bytes": steady(24 * 2**30),
        "power_watts": noisy(25_000, 35_000, 0.01),
        "temperature_celsius": noisy(70, 80, 1),
        "slowdown_temperature_celsius": steady(95),
        "job": steady(1),
    }
    for number in range(CARDS):
        labels = f'uuid="GPU-{chance.getrandbits(128):032x}",minor="{number}",model="NVIDIA GeForce RTX 3090"'
        yield from ((f"labslurm_gpu_{name}", labels, value) for name, value in card.items())
    for number in range(DISKS):
        yield from ((f"node_filesystem_{it}", f'disk="{number}"', noisy(10**8, 10**8 + 10**5, 4096)) for it in "ab")
        yield from ((f"node_filesystem_{it}", f'disk="{number}"', steady(10**12)) for it in "cde")
    # Clocks and ages of files; loads and free memory; and what is fixed, with the node's series on the controller.
    yield from (("node_clock", f'kind="{it}"', clock) for it in range(7))
    yield from (("node_load", f'kind="{it}"', noisy(100, 6400, 0.01)) for it in range(7))
    yield from (("node_fixed", f'kind="{it}"', steady(1)) for it in range(20))


def _write_samples(path):
    chance = random.Random(0)
    series = sorted(
        (
            (name, f'host="gpu{node}",{labels}', value)
            for node in range(NODES)
            for name, labels, value in _series_of_node(chance)
        ),
        key=lambda it: it[:2],
    )
    with path.open("w") as file:
        for name, labels, value in series:
            times = range(START, START + HOURS * 3600, SCRAPE_SECONDS)
            file.writelines(f"{name}{{{labels}}} {value(now)} {now}\n" for now in times)
        file.write("# EOF\n")
    return len(series)


def year_of_metrics():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*argv):
            subprocess.run(argv, cwd=folder, check=True, capture_output=True)

        run("apt-get", "download", "prometheus")
        run("dpkg-deb", "--extract", next(folder.glob("*.deb")), "programs")
        count = _write_samples(folder / "samples")
        create = ("programs/usr/bin/promtool", "tsdb", "create-blocks-from", f"--max-block-duration={HOURS}h")
        run(*create, "openmetrics", "samples", "blocks")
        size = sum(it.stat().st_size for it in (folder / "blocks").rglob("*") if it.is_file())
    year = size * 365 * 24 / HOURS
    each = size / (count * HOURS * 3600 / SCRAPE_SECONDS)
    print(f"metrics of {NODES} nodes for a year: {year / 10**9:.1f} GB, {count:,} series, {each:.1f} bytes a sample")
    print("    ", ratio(year / (Monitoring().max_gb * 2**30), "of monitoring.max_gb", 1), flush=True)
