"""Measure the rows that are named, or all of them."""

import argparse
import os
import tempfile

from benchmarks import large_plan, long_queue, metrics_disk, on_hosts, open_pages, report, sampler, without_hosts

ON_FOUR_HOSTS = ("install", "look", "refresh-gres", "add-node")
ON_FORTY_HOSTS = ("forty", "forty-apt", "forty-released")
WITH_HOSTS = (*ON_FOUR_HOSTS, "every-feature", "sampler", "lab", "open-pages", "report", *ON_FORTY_HOSTS)
ROWS = ("first-install", *WITH_HOSTS, "render", "large-plan", "help", "metrics")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    rows = set(parser.parse_args().rows or ROWS)
    if unknown := rows - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.2f}", flush=True)
    with tempfile.TemporaryDirectory() as empty_cache:
        if "first-install" in rows:
            os.environ["XDG_CACHE_HOME"] = empty_cache
            on_hosts.first_install()
        elif rows & set(WITH_HOSTS):
            on_hosts.fill_caches()
        if rows & set(ON_FOUR_HOSTS):
            on_hosts.four_hosts(rows)
        if "every-feature" in rows:
            on_hosts.every_feature()
        if "render" in rows:
            without_hosts.render()
        if "large-plan" in rows:
            large_plan.large_plan()
        if "help" in rows:
            without_hosts.help_screen()
        if "metrics" in rows:
            metrics_disk.year_of_metrics()
        if "sampler" in rows:
            sampler.sampler()
        if "lab" in rows:
            long_queue.long_queue()
        if "open-pages" in rows:
            open_pages.open_pages()
        if "report" in rows:
            report.monthly_report()
        if rows & set(ON_FORTY_HOSTS):
            on_hosts.forty_hosts(rows)


main()
