"""Every feature, in the order in which they act and their roles run."""

from labslurm.engine.feature import Feature
from labslurm.features.access.feature import AccessFeature
from labslurm.features.access.gpus import GpuAccessFeature
from labslurm.features.access.node_files import NodeFilesFeature
from labslurm.features.accounting.feature import AccountingFeature
from labslurm.features.accounting.mariadb import MariadbFeature
from labslurm.features.backups.feature import BackupsFeature
from labslurm.features.cloud_init import CloudInitFeature
from labslurm.features.directory.feature import DirectoryFeature
from labslurm.features.directory.job_homes import JobHomesFeature
from labslurm.features.fast_network import FastNetworkFeature
from labslurm.features.former_controller import FormerControllerFeature
from labslurm.features.health import HealthFeature
from labslurm.features.hooks.feature import HooksFeature
from labslurm.features.job_network import JobNetworkFeature
from labslurm.features.lab_command import LabCommandFeature
from labslurm.features.login_limits.feature import LoginLimitsFeature
from labslurm.features.logs import LogsFeature
from labslurm.features.mail.feature import MailFeature
from labslurm.features.monitoring.feature import MonitoringFeature
from labslurm.features.power.feature import PowerFeature
from labslurm.features.proxy import ProxyFeature
from labslurm.features.quotas.feature import QuotasFeature
from labslurm.features.report.feature import ReportFeature
from labslurm.features.reservations import ReservationsFeature
from labslurm.features.sampler.feature import SamplerFeature
from labslurm.features.smt import SmtFeature
from labslurm.features.software.containers import ContainersFeature
from labslurm.features.software.feature import SoftwareFeature
from labslurm.features.split_cards.feature import SplitCardsFeature
from labslurm.features.storage.feature import StorageFeature
from labslurm.features.teams.feature import TeamsFeature
from labslurm.features.time_limits import TimeLimitsFeature
from labslurm.features.training.cuda import CudaFeature
from labslurm.features.training.ipc import IpcFeature
from labslurm.features.training.limits import LimitsFeature
from labslurm.features.updates.feature import UpdatesFeature
from labslurm.features.web.feature import WebFeature

FEATURES: list[type[Feature]] = [
    PowerFeature,
    CloudInitFeature,
    HooksFeature,
    DirectoryFeature,
    JobHomesFeature,
    AccessFeature,
    NodeFilesFeature,
    GpuAccessFeature,
    StorageFeature,
    QuotasFeature,
    SoftwareFeature,
    ContainersFeature,
    LabCommandFeature,
    TimeLimitsFeature,
    ReservationsFeature,
    SmtFeature,
    MariadbFeature,
    AccountingFeature,
    TeamsFeature,
    SplitCardsFeature,
    JobNetworkFeature,
    FastNetworkFeature,
    LimitsFeature,
    LoginLimitsFeature,
    IpcFeature,
    CudaFeature,
    HealthFeature,
    UpdatesFeature,
    BackupsFeature,
    MailFeature,
    SamplerFeature,
    ReportFeature,
    MonitoringFeature,
    WebFeature,
    FormerControllerFeature,
    ProxyFeature,
    LogsFeature,
]


def all_features() -> tuple[Feature, ...]:
    return tuple(feature() for feature in FEATURES)
