"""What a job did with its cards, CPUs and memory, as kept at the end of its AdminComment.

Only root can set that field, and Slurm stores it with the job's accounting record. The text has no space, quote or bar:

    labslurm{run=START,UNTIL;node=NAME,CPUS,CPU_SECONDS,PEAK_MIB,MIB;gpu=UUID,MODEL,PERCENT,PEAK_MIB,MIB,SECONDS,TYPE}

A gpu that the job had only shards of ends with `,SHARDS`. A MIG instance is `mig=UUID,MODEL,PEAK_MIB,MIB,TYPE`.
Each belongs to the node before it. A reader passes over entries and trailing values that it does not know.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from urllib.parse import quote_plus, unquote_plus

_KEPT = re.compile(r" ?labslurm\{(run=[^\s{}]*)\}")
# The database's column holds 64 kB.
MOST_CHARACTERS = 48_000
# While a job is sampled, its summary is written this often at least, and so is never older than the second.
REFRESH_SECONDS, STALE_SECONDS = 600, 660
UNUSED_PERCENT, LOW_PERCENT = 1, 30
# A shorter job is mostly start-up, so its figures are no guide.
TELLING_SECONDS = 60


@dataclass(frozen=True)
class CardUse:
    node: str
    uuid: str
    model: str
    utilization_percent: float  # the mean
    memory_peak_mib: int
    memory_total_mib: int  # 0 where the driver gives no size
    seconds: int = 0  # how much of the run the mean covers
    type: str = ""  # as in --gres=gpu:TYPE
    # 0 for a whole card. Else how many shards it had, and the figures are those of all the jobs on it together.
    shards: int = 0


@dataclass(frozen=True)
class InstanceUse:
    """A MIG instance, of which the driver does not say how busy it is."""

    node: str
    uuid: str
    model: str
    memory_peak_mib: int
    memory_total_mib: int
    type: str


@dataclass(frozen=True)
class NodeUse:
    name: str
    cpus: int
    cpu_seconds: int
    ram_peak_mib: int
    ram_held_mib: int  # 0 where Slurm sets no limit


@dataclass(frozen=True)
class Summary:
    start: int
    until: int  # the time of the last sample
    nodes: tuple[NodeUse, ...]
    cards: tuple[CardUse, ...]
    # If its owner has been warned of idle cards: the minutes after which it was to be cancelled, or 0 for never.
    idle_warning: float | None = None
    cancelled_as_idle: bool = False
    instances: tuple[InstanceUse, ...] = ()

    @property
    def cpus(self) -> int:
        return sum(node.cpus for node in self.nodes)

    @property
    def cpu_percent(self) -> float:
        """Of all the CPUs that it held."""
        available = self.cpus * (self.until - self.start)
        return min(100.0, 100 * sum(node.cpu_seconds for node in self.nodes) / available) if available > 0 else 0.0

    @property
    def ram_peak_mib(self) -> int:
        """On the node where it used most."""
        return max((node.ram_peak_mib for node in self.nodes), default=0)

    @property
    def utilization_percent(self) -> float | None:
        """The mean of its cards."""
        return sum(card.utilization_percent for card in self.cards) / len(self.cards) if self.cards else None


def parse(admin_comment: str, start: float | None = None) -> Summary | None:
    """A requeued job inherits its comment, so give the `start` of the run that is meant, in seconds, if it is known."""
    found = _KEPT.findall(admin_comment)
    try:
        summary = _decode(found[-1]) if found else None
    except (ValueError, IndexError):
        return None
    return None if summary and start is not None and summary.until < start else summary


def with_summary(admin_comment: str, summary: Summary) -> str:
    """The lab's own comment stays in front."""
    theirs = _KEPT.sub("", admin_comment)
    return f"{theirs}{' ' if theirs else ''}labslurm{{{_encode(summary)}}}"


def _encode(summary: Summary) -> str:
    def entry(kind: str, *values: object) -> str:
        return f"{kind}={','.join(quote_plus(str(value)) for value in values)}"

    text = entry("run", summary.start, summary.until)
    if summary.idle_warning is not None:
        text += ";" + entry("idle", summary.idle_warning, "cancelled" if summary.cancelled_as_idle else "warned")
    for node in summary.nodes:
        entries = [entry("node", node.name, node.cpus, node.cpu_seconds, node.ram_peak_mib, node.ram_held_mib)]
        for it in summary.cards:
            if it.node == node.name:
                figures = (round(it.utilization_percent, 2), it.memory_peak_mib, it.memory_total_mib, it.seconds)
                entries.append(entry("gpu", it.uuid, it.model, *figures, it.type, *filter(None, [it.shards])))
        entries += (
            entry("mig", it.uuid, it.model, it.memory_peak_mib, it.memory_total_mib, it.type)
            for it in summary.instances
            if it.node == node.name
        )
        longer = ";".join([text, *entries])
        if len(longer) > MOST_CHARACTERS:
            break
        text = longer
    return text


def _decode(text: str) -> Summary:
    def words(value: str) -> str:
        return "".join(filter(str.isprintable, unquote_plus(value)))

    def whole(value: str) -> int:
        return int(amount(value, 2**53))

    def amount(value: str, most: float) -> float:
        if not 0 <= float(value) <= most:
            raise ValueError(value)
        return float(value)

    (_, run), *entries = [(kind, rest.split(",")) for kind, _, rest in (it.partition("=") for it in text.split(";"))]
    nodes: list[NodeUse] = []
    cards, instances, warning, cancelled = [], [], None, False
    for kind, it in entries:
        if kind == "node":
            nodes.append(NodeUse(words(it[0]), whole(it[1]), whole(it[2]), whole(it[3]), whole(it[4])))
        elif kind == "gpu":
            figures = (amount(it[2], 100), whole(it[3]), whole(it[4]), whole(it[5]))
            shards = whole(it[7]) if it[7:] and it[7].isdecimal() else 0
            cards.append(CardUse(nodes[-1].name, words(it[0]), words(it[1]), *figures, words(it[6]), shards))
        elif kind == "mig":
            sizes = whole(it[2]), whole(it[3])
            instances.append(InstanceUse(nodes[-1].name, words(it[0]), words(it[1]), *sizes, words(it[4])))
        elif kind == "idle":
            warning, cancelled = amount(it[0], 2**53), it[1] == "cancelled"
    return Summary(whole(run[0]), whole(run[1]), tuple(nodes), tuple(cards), warning, cancelled, tuple(instances))


def advice(
    summary: Summary | None, state: str = "", elapsed_seconds: int = 0, limit_seconds: int | None = None
) -> list[str]:
    """What to ask for next time, a sentence or two for each thing. `state` is Slurm's, such as TIMEOUT."""
    notes = []
    if state.startswith("OUT_OF_ME"):
        held = max((node.ram_held_mib for node in summary.nodes), default=0) if summary else 0
        notes.append(f"Ask for more memory, such as --mem={_size(2 * held)}." if held else "Ask for more with --mem.")
    if state.startswith("TIMEOUT"):
        longer = f", such as --time={_clock(2 * limit_seconds)}" if limit_seconds else " with --time"
        notes.append(f"Ask for more time{longer}, or save checkpoints and go on from the last one.")
    if summary and summary.cancelled_as_idle:
        notes.append("It was cancelled because its GPUs were idle. Do work that needs no GPU in a job without one.")
    elif summary and summary.until - summary.start >= TELLING_SECONDS:
        notes += _on_cards(summary)
        if any(it.memory_peak_mib > 0.97 * it.memory_total_mib > 0 for it in summary.instances):
            notes.append("It filled its MIG instance's memory. If CUDA ran out of it, ask for a larger one.")
    # What a job that was cut short would have needed is not known.
    if state.startswith("COMPLETED") and elapsed_seconds >= TELLING_SECONDS:
        notes += _on_excess(summary) if summary else []
        if limit_seconds and limit_seconds > max(4 * elapsed_seconds, elapsed_seconds + 3600):
            notes.append(
                f"It took {_clock(elapsed_seconds)} of the {_clock(limit_seconds)} that it asked for. "
                f"With --time={_clock(max(600, 2 * elapsed_seconds))} it may start sooner."
            )
    return notes


def _on_cards(summary: Summary) -> list[str]:
    used = [card for card in summary.cards if card.utilization_percent >= UNUSED_PERCENT]
    if not used:
        unused = "It did not use its GPU" + "s" * (len(summary.cards) > 1)
        return [f"{unused}. Check that the program can use CUDA, or ask for no GPU."] if summary.cards else []
    if any(card.shards for card in used):
        full = any(card.memory_peak_mib > 0.97 * card.memory_total_mib > 0 for card in used)
        return ["The card that it shared was full. If CUDA ran out of memory, ask for a whole GPU."] if full else []
    notes = []
    if len(used) < len(summary.cards):
        notes.append(
            f"It used {len(used)} of its {len(summary.cards)} GPUs. "
            f"Ask for --gpus={len(used)}, or start a process for each, as torchrun does."
        )
    if (mean := sum(card.utilization_percent for card in used) / len(used)) < LOW_PERCENT:
        remedy = (
            "Its CPUs were the limit: ask for more with --cpus-per-task, and load data with more workers."
            if summary.cpu_percent > 80
            else "Try a larger batch, more workers to load data, or data on a local disk."
        )
        notes.append(f"Its GPU{'s were' if len(used) > 1 else ' was'} busy {mean:.0f}% of the time. {remedy}")
    if any(card.memory_peak_mib > 0.97 * card.memory_total_mib > 0 for card in used):
        notes.append("It filled a GPU's memory. If CUDA ran out of it, try a smaller batch or a larger card.")
    return notes


def _on_excess(summary: Summary) -> list[str]:
    notes = []
    held, peak = max((node.ram_held_mib for node in summary.nodes), default=0), summary.ram_peak_mib
    if peak and held > max(3 * peak, peak + 8192):
        notes.append(f"It used {_size(peak)} of its {_size(held)} of memory. Ask for --mem={_size(2 * peak + 512)}.")
    if summary.cpus >= 4 and 0 < summary.cpu_percent < 25:
        busy = summary.cpus * summary.cpu_percent / 100
        notes.append(f"It kept {busy:.1f} of its {summary.cpus} CPUs busy. Ask for {math.ceil(2 * busy)} in all.")
    return notes


def _size(mib: int) -> str:
    return f"{mib}M" if mib < 1024 else f"{math.ceil(mib / 1024)}G"


def _clock(seconds: int) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours // 24}-{hours % 24:02}:{minutes:02}:00" if hours >= 24 else f"{hours}:{minutes:02}:00"
