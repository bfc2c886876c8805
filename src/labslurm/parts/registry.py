"""Every part, in the order in which they act."""

from labslurm.operations.part import Part
from labslurm.parts.access.gpus import GpuAccessPart
from labslurm.parts.access.node_files import NodeFilesPart
from labslurm.parts.access.part import AccessPart
from labslurm.parts.accounting.mariadb import MariadbPart
from labslurm.parts.accounting.part import AccountingPart
from labslurm.parts.adoption.adopted import AdoptedPart
from labslurm.parts.cloud_init.part import CloudInitPart
from labslurm.parts.directory.job_homes import JobHomesPart
from labslurm.parts.directory.part import DirectoryPart
from labslurm.parts.fast_network.part import FastNetworkPart
from labslurm.parts.former_controller.part import FormerControllerPart
from labslurm.parts.health.part import HealthPart
from labslurm.parts.hooks.part import HooksPart
from labslurm.parts.job_network.part import JobNetworkPart
from labslurm.parts.kept.part import KeptPart
from labslurm.parts.logs.part import LogsPart
from labslurm.parts.munge.part import MungePart
from labslurm.parts.power.part import PowerPart
from labslurm.parts.proxy.part import ProxyPart
from labslurm.parts.renaming.part import RenamingPart
from labslurm.parts.slurmd_timeout.part import SlurmdTimeoutPart
from labslurm.parts.smt.part import SmtPart
from labslurm.parts.software.part import SoftwarePart
from labslurm.parts.storage.part import StoragePart
from labslurm.parts.training.cuda import CudaPart
from labslurm.parts.training.ipc import IpcPart
from labslurm.parts.training.limits import LimitsPart
from labslurm.parts.upgrade.part import UpgradePart


def all_parts() -> tuple[Part, ...]:
    return (
        UpgradePart(),
        PowerPart(),
        MungePart(),
        KeptPart(),
        CloudInitPart(),
        HooksPart(),
        DirectoryPart(),
        JobHomesPart(),
        AccessPart(),
        NodeFilesPart(),
        GpuAccessPart(),
        StoragePart(),
        SoftwarePart(),
        SmtPart(),
        MariadbPart(),
        AccountingPart(),
        JobNetworkPart(),
        FastNetworkPart(),
        LimitsPart(),
        IpcPart(),
        CudaPart(),
        HealthPart(),
        AdoptedPart(),
        FormerControllerPart(),
        RenamingPart(),
        ProxyPart(),
        LogsPart(),
        SlurmdTimeoutPart(),
    )
