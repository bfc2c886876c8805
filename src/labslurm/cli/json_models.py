"""What `--json` prints. Users' scripts read it, so a key may be added but never renamed or dropped."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from labslurm.cli.output import print_json

Texts = list[str]
Amount = Annotated[float, AfterValidator(lambda it: round(it, 4))]


class Model(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def print(cls, value: object) -> None:
        """Of an object or a mapping, only what is declared here."""
        print_json(cls.model_validate(value).model_dump(by_alias=True))


class Finding(Model):
    id: str
    hosts: Texts
    cause: str
    remedy: str
    evidence: Texts
    severity: Literal["fault", "warning"]


class Offer(Model):
    key: str
    gain: str


class Doctor(Model):
    findings: list[Finding]
    silenced: list[Finding]
    offers: list[Offer]


class TestResult(Model):
    claim: str
    hosts: Texts
    result: Literal["passed", "failed", "not tested"]
    detail: str


class Verify(Model):
    proofs: list[TestResult]


class Compile(Model):
    platform: str
    host: str
    jobs: int
    packages: Texts


class Role(Model):
    host: str
    role: str
    why: str


class FileDiff(Model):
    path: str
    hosts: Texts
    lines: Texts
    edited_by_hand: bool
    keep_with: Texts


class Job(Model):
    id: str
    user: str
    nodes: Texts


class Plan(Model):
    changes: bool
    needs_yes: bool
    added: Texts
    removed: Texts
    renamed: Mapping[str, str]
    hardware: Mapping[str, Texts]
    settings: Texts
    turned_off: Texts
    compiles: list[Compile]
    roles: list[Role]
    files: list[FileDiff]
    restarts: Texts
    drains: Texts
    holds: Mapping[str, str]
    jobs: list[Job]
    verify: Texts
    unproven: Texts
    behind: Texts
    adoption: Mapping[str, Texts]
    notes: Texts
    findings: list[Finding]


class Use(Model):
    used: int
    total: int


class Resources(Model):
    cpus: Use
    memory_mb: Use
    gpus: dict[str, Use]


class Node(Resources):
    name: str
    state: str
    reason: str
    partitions: Texts


class Reservation(Model):
    name: str
    teams: Texts
    users: Texts
    nodes: Texts
    gpus: dict[str, int]
    starts: str
    ends: str
    active: bool
    jobs: Texts


class Reservations(Model):
    reservations: list[Reservation]


class RollNode(Model):
    stage: Literal["queued", "waiting", "updating", "done", "failed", "left"]
    detail: str
    remedy: str


class Roll(Model):
    command: Literal["update", "reboot"]
    author: str
    started: str
    state: Literal["running", "paused", "done", "failed", "cancelled"]
    members: dict[str, RollNode] = Field(serialization_alias="nodes")


class Status(Model):
    cluster: str
    slurm_version: str
    nodes: list[Node]
    totals: Resources
    jobs: dict[str, int]
    waiting_for: dict[str, int]
    running_by: dict[str, int]
    behind: dict[str, str]
    reservations: list[Reservation]
    roll: Roll | None


class Generation(Model):
    number: int
    time: str
    author: str
    command: str
    changes: Texts
    config: dict[str, Any]


class History(Model):
    generations: list[Generation]


class Backup(Model):
    controller: str
    path: str
    own_copy: str | None = Field(alias="copy")


class Usage(Model):
    since: str
    until: str
    rows: list[dict[str, Any]] = Field(
        description="A key for each of --by, and jobs, cpu_hours, gpu_hours, gpu_hours_used and gpu_hours_sampled."
    )


class ReportUse(Model):
    jobs: int
    cpu_hours: Amount
    gpu_hours: Amount
    gpu_hours_used: Amount | None
    gpu_hours_sampled: Amount | None
    wait_median_seconds: int | None
    wait_p90_seconds: int | None


class ReportTeam(ReportUse):
    name: str | None
    gpu_hours_owned: Amount | None
    gpu_hours_lent: Amount
    gpu_hours_borrowed: Amount
    preemptions: int


class ReportPerson(ReportUse):
    name: str
    team: str | None


class ReportGpuType(ReportUse):
    name: str
    gpu_hours_in_service: Amount | None
    waits: list[int]
    still_waiting: int
    cancelled_waiting: int
    queued_percent: Amount | None
    short_percent: Amount | None
    is_short: bool | None


class Loan(Model):
    lender: str | None
    borrower: str | None
    gpu_hours: Amount


class Outage(Model):
    start: int
    end: int
    reason: str


class ReportNode(Model):
    name: str
    team: str | None
    gpu_hours: Amount
    hours_out_of_service: Amount | None
    gpu_hours_out_of_service: Amount | None
    outages: list[Outage]
    gpu_kwh: Amount | None
    hours_metered: Amount | None


class ReportDay(Model):
    date: str
    hours: Amount
    gpu_hours_by_team: dict[str, Amount]
    gpu_hours_by_type: dict[str, Amount]
    in_service_by_type: dict[str, Amount] | None
    waiting_by_type: dict[str, Amount]
    gpu_kwh: Amount | None


class Report(Model):
    cluster: str
    month: str
    time_zone: str
    start: int
    end: int
    until: int
    for_team: str | None
    total: ReportUse
    gpu_hours_in_service: Amount | None
    gpu_hours_out_of_service: Amount | None
    gpu_kwh: Amount | None
    teams: list[ReportTeam]
    loans: list[Loan]
    people: list[ReportPerson]
    gpu_types: list[ReportGpuType]
    nodes: list[ReportNode]
    days: list[ReportDay]
    gaps: dict[str, str]


class Alert(Model):
    name: str
    host: str
    summary: str
    remedy: str


class Alerts(Model):
    alerts: list[Alert]


class Delivery(Model):
    channel: str
    delivered: bool
    answer: str


class Deliveries(Model):
    deliveries: list[Delivery]


class LogLine(Model):
    time: str = Field(validation_alias="stamp")
    host: str
    source: str
    text: str


class User(Model):
    name: str
    uid: int | None
    full_name: str
    groups: Texts
    locked: bool | None
    shell: str
    mail: str


class Users(Model):
    users: list[User]


class Group(Model):
    name: str
    gid: int | None
    members: Texts


class Groups(Model):
    groups: list[Group]


class Key(Model):
    fingerprint: str
    type: str = Field(validation_alias="kind")
    comment: str
    in_directory: bool
    hosts: Texts


class Keys(Model):
    keys: list[Key]
