"""The packages, profile scripts and modulefiles that `software` stands for."""

from labslurm.config.model import Config
from labslurm.config.workspace import CondaInstaller, Software

LOCAL_TREE = "/opt/modulefiles"
CONDA_FOLDER = "/opt/labslurm-conda"
SH_PROFILE = "/etc/profile.d/zz-labslurm.sh"
CSH_PROFILE = "/etc/csh/cshrc.d/labslurm.csh"
CONDA_MODULE = "/etc/environment-modules/modules/conda"
ALL_FILES = (SH_PROFILE, CSH_PROFILE, CONDA_MODULE)
_INIT = "/usr/share/modules/init"
# Lmod's package and that of Environment Modules exclude each other. Lmod reads the same modulefiles, so a host that
# has it keeps it, and gets the file that job scripts source.
LMOD_SHIM = f"{_INIT}/sh"
_COMPILING = ("gcc", "g++", "make", "libc6-dev", "libopenmpi-dev")


def packages(software: Software, is_login: bool, lmod: bool = False) -> list[str]:
    mpi = ["openmpi-bin", *(_COMPILING if is_login else ())] if software.mpi else []
    return [*(["environment-modules"] if software.has_modules and not lmod else ()), *mpi, *software.packages]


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


def module_files(config: Config, lmod: bool = False) -> dict[str, str]:
    if not config.software.has_modules:
        return {}
    conda_tree = [CONDA_MODULE.rpartition("/")[0]] if lmod and config.software.conda else []
    use = f"module use --append {' '.join([*trees(config), *conda_tree])}"
    csh = "/usr/share/lmod/lmod/init/cshrc" if lmod else f"{_INIT}/csh"
    heading = "# Written by labslurm: the module command, and the lab's own modulefiles."
    files = {
        SH_PROFILE: [
            heading,
            f"if [ -r {_INIT}/sh ]; then",
            f"    command -v module >/dev/null || . {_INIT}/sh",
            f"    {use}",
            "fi",
        ],
        CSH_PROFILE: [heading, f"if ( -r {csh} ) then", f"    source {csh}", f"    {use}", "endif"],
    }
    if lmod:
        files[LMOD_SHIM] = [heading, ". /etc/profile.d/lmod.sh", use]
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
