"""What the scheduling defaults of a new cluster do with jobs, on any series of Slurm."""

from big_machines import Machine

A100, RTX2080TI = "NVIDIA A100 80GB PCIe", "NVIDIA GeForce RTX 2080 Ti"
MACHINES = {
    "large": Machine(2, 32, 512, [(A100, 80, socket) for socket in (0, 0, 1, 1)]),
    "small": Machine(2, 8, 64, [(RTX2080TI, 11, 1)] * 2),
    "vague": Machine(2, 4, 32, [("NVIDIA GeForce RTX 3090", 24, None)] * 2),
    "plain": Machine(1, 4, 16),
}
ONE_A100 = "--gres=gpu:a100_80gb:1"


def check_placement(big):
    assert big.run("").node == "plain"
    assert [big.run("--gres=gpu:1").node for _ in range(5)] == ["small", "small", "vague", "vague", "large"]
    big.clear()
    across = big.submit("-N4")
    assert big.given(across)
    big.clear()


def check_shares(big):
    """Also for a job that had to wait, which another loop of the scheduler starts."""
    running = [big.submit(ONE_A100) for _ in range(4)]
    waiting = big.submit(ONE_A100)
    shares = [big.given(job) for job in running]
    big.on(f"scancel {running[0]}")
    for given in (*shares, big.given(waiting)):
        assert 24 <= len(given.cpus) <= 32
        assert 90_000 <= given.memory_mb <= 125_000
        assert {cpu // 64 for cpu in given.cpus} == {card // 2 for card in given.cards}
    big.clear()


def check_whole_nodes(big):
    """Cores= is no limit, wherever the cards are."""
    for name, cards, cpus in (("large", 4, 128), ("small", 2, 32), ("vague", 2, 16)):
        given = big.run(f"-w {name} --gres=gpu:{cards} -c {cpus}")
        assert (len(given.cpus), len(given.cards)) == (cpus, cards)
    big.clear()
    assert len(big.run("-w small --gres=gpu:1 -c 20").cpus) == 20
    big.clear()
