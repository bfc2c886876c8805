"""Which generation `labslurm rollback` goes back to, and with what settings."""

from collections.abc import Collection

from labslurm.cluster.new_defaults import with_defaults
from labslurm.cluster.own_settings import with_own_sources
from labslurm.cluster.record import Build, Generation
from labslurm.cluster.series_choice import with_build
from labslurm.config.model import Config
from labslurm.config.recorded import UnknownSetting, recorded_config, recorded_keys
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.phases.recorded_settings import checked_settings
from labslurm.plan.diffs import setting_changes
from labslurm.plan.tasks import config_paths


def choose_generation(ctx: Context, contact: Contact, number: int | None) -> Generation:
    record = contact.installed_record()
    if number is not None:
        named = next((generation for generation in record.generations if generation.number == number), None)
        if named is None:
            raise InputError(f"there is no generation {number}", "`labslurm history` lists them.")
        return named
    controller = ctx.pool[contact.controller]
    if any(controller.read(path) != text.encode() for path, text in config_paths(record).items()):
        # A change that failed was left in place, and never became a generation.
        return record.generations[-1]
    for generation in reversed(record.generations):
        if _differs(generation, record.config):
            return generation
    raise LabslurmError(
        "no earlier generation has other settings",
        "Nodes and cards are changed with `add-node`, `remove-node` and `refresh-gres`.",
    )


def _differs(generation: Generation, config: Config) -> bool:
    try:
        return any(setting_changes(recorded_config(generation.config), config))
    except (UnknownSetting, ValueError):
        return True


def settings_of(ctx: Context, generation: Generation, build: Build) -> Config:
    stored = dict(generation.config)
    if isinstance(slurm := stored.get("slurm"), dict):
        # The cluster keeps its Slurm, so the series of that time may be one that labslurm no longer has.
        stored["slurm"] = {**slurm, "version": build.series, "source": None}
    config, unknown = with_own_sources(checked_settings(stored, f"generation {generation.number}"), ctx.spec.config)
    for hook in unknown:
        ctx.report.warn(f"the hook {hook.script.name} (on: {hook.on}) is left out, as labslurm.yml does not name it")
    return with_build(config, build)


def edits_to_keep(own: Config, restored: Config, defaults: Collection[str] = ()) -> list[str]:
    """What would make labslurm.yml say the same. A host's choice of a file, secret or server is never passed on."""
    sections = sorted({key.partition(".")[0] for key in recorded_keys(restored)})
    own = with_defaults(own, defaults)
    # Left out, these would be true.
    turn_off = {f"{key}: true": f"set {key}: false" for key in defaults}
    put_back, take_out = setting_changes(own, restored.model_copy(update={key: getattr(own, key) for key in sections}))
    return [
        *(f"set {text}" for text in put_back),
        *(turn_off.get(text, f"remove {text}") for text in take_out),
        *(f"put back `{key}` from your own earlier copy" for key in sections),
    ]
