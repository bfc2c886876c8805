"""The packages, profile scripts and modulefiles that `software` stands for."""

from labslurm.spec.config import Config
from labslurm.spec.workspace import CondaInstaller, Software

LOCAL_TREE = "/opt/modulefiles"
CONDA_FOLDER = "/opt/labslurm-conda"
SH_PROFILE = "/etc/profile.d/zz-labslurm.sh"
CSH_PROFILE = "/etc/csh/cshrc.d/labslurm.csh"
CONDA_MODULE = "/etc/environment-modules/modules/conda"
ALL_FILES = (SH_PROFILE, CSH_PROFILE, CONDA_MODULE)
_INIT = "/usr/share/modules/init"
_COMPILING = ("gcc", "g++", "make", "libc6-dev", "libopenmpi-dev")


def packages(software: Software, is_login: bool) -> list[str]:
    mpi = ["openmpi-bin", *(_COMPILING if is_login else ())] if software.mpi else []
    return [*(["environment-modules"] if software.has_modules else ()), *mpi, *software.packages]


def conda_prefix(installer: CondaInstaller) -> str:
    """Each installer has its own, so that a new one never pulls the old from under a running job."""
    return f"{CONDA_FOLDER}/{installer.sha256[:12]}"


def trees(config: Config) -> list[str]:
    """Where the lab's modulefiles are looked for. The first is the one to use."""
    return [*(f"{folder.path}/modulefiles" for folder in config.storage.shared), LOCAL_TREE]


def trees_to_make(config: Config, is_controller: bool) -> list[str]:
    """Another's server may be read-only, or may not trust root."""
    first = config.storage.shared[:1]
    served = [f"{folder.path}/modulefiles" for folder in first if is_controller and not folder.origin]
    return [*served, LOCAL_TREE]


def module_files(config: Config) -> dict[str, str]:
    if not config.software.has_modules:
        return {}
    use = f"module use --append {' '.join(trees(config))}"
    heading = "# Written by labslurm: the module command, and the lab's own modulefiles."
    files = {
        SH_PROFILE: [
            heading,
            f"if [ -r {_INIT}/sh ]; then",
            f"    command -v module >/dev/null || . {_INIT}/sh",
            f"    {use}",
            "fi",
        ],
        CSH_PROFILE: [heading, f"if ( -r {_INIT}/csh ) then", f"    source {_INIT}/csh", f"    {use}", "endif"],
    }
    if config.software.conda:
        prefix = conda_prefix(config.software.conda)
        files[CONDA_MODULE] = [
            "#%Module",
            "# Written by labslurm. Only the conda command goes on the PATH, not the base environment's Python.",
            'module-whatis "conda: after loading it, source \\$CONDA_HOME/etc/profile.d/conda.sh"',
            f"setenv CONDA_HOME {prefix}",
            f"prepend-path PATH {prefix}/condabin",
        ]
    return {path: "\n".join(lines) + "\n" for path, lines in files.items()}
