"""Testing a cluster with real credentials and real jobs, run by an ordinary user."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from labslurm import slurm
from labslurm.checks import test_jobs
from labslurm.checks.job_conditions import SHOW_CUDA, SHOW_LIMITS, UNDER_LOW_LIMITS, judge_cuda, judge_limits
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.engine.context import Context, Progress
from labslurm.errors import InputError
from labslurm.facts.output import Output
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold
from labslurm.polling import allowing_for, poll
from labslurm.slurm.registration import await_registration
from labslurm.slurm.reservation import RESERVATION, has_rivals, reserved
from labslurm.transport.pool import in_parallel
from labslurm.transport.session import Session

JOB_NAME = "labslurm-verify"
START_SECONDS = 20
JOB_SECONDS = 90
# How long a full node gets to finish a short job.
ROOM_SECONDS = 5
# A step that ended while slurmctld was away says so again after a minute. Until then its node starts no job.
COMPLETING_SECONDS = 65


class Verifier:
    def __init__(
        self,
        ctx: Context,
        record: Record,
        cluster: Cluster,
        present: Collection[str],
        user: str | None,
        ends_change: bool = False,
    ) -> None:
        """With `ends_change` a failed test fails a change, so a fault that has nothing to do with it is excused."""
        self.ctx, self.record, self.cluster, self.ends_change = ctx, record, cluster, ends_change
        self.controller = ctx.pool[record.controller]
        self.present = [name for name in record.hosts if name in present]
        logins = [name for name in self.present if record.hosts[name].is_login] or [record.controller]
        self.logins = [ctx.pool[name] for name in logins]
        self.user, self.uid = choose_user(ctx, self.present, user, self.logins[0].user)
        self._options: list[str] = []
        self._reserved = False
        self._states: Mapping[str, NodeState] = {}  # as the test jobs began
        self._stuck: set[str] = set()
        self._retried: set[str] = set()

    def verify_hosts(self, names: Collection[str]) -> list[TestResult]:
        """munge, the version of the commands, and what the features can test without a job."""
        version = self.record.chosen_build.version

        def verify(session: Session) -> list[TestResult]:
            credential = self.controller.check_output("munge", "--no-input")
            decoded = session.run("unmunge", "--no-output", stdin=credential)
            said = session.run("sinfo", "--version").stdout.strip()
            return [
                _result("munge decodes the controller's credential", [session.name], _failure(decoded)),
                _result(
                    f"has Slurm {version}", [session.name], None if said == f"slurm {version}" else f"it has {said}"
                ),
            ]

        own = [test for tests in self.ctx.pool.each(sorted(names), verify).values() for test in tests]
        return [*own, *(test for feature in self.ctx.features for test in feature.verify_hosts(self, names))]

    def verify_nodes(self, names: Collection[str], phase: Progress) -> list[TestResult]:
        states = slurm.read_nodes(self.controller)
        # Whoever has just ended a drain, the node may not have been heard from since.
        if silent := [name for name in names if not states[name].registered and not states[name].out_of_service]:
            await_registration(self.controller, silent, START_SECONDS)
            states = slurm.read_nodes(self.controller)
        tests = [self._registration(states[name]) for name in names]
        passed = {name for name, test in zip(names, tests, strict=True) if test.result == "passed"}
        if not (usable := [node for node in self.cluster.nodes if node.name in passed]):
            return tests
        with nullcontext() if self._reserved or not has_rivals(self.controller) else self.reserving(passed):

            def free() -> list[Node]:
                roomy = test_jobs.with_room(self.cluster, slurm.read_usage(self.controller, self.cluster))
                return [node for node in usable if node.name in roomy]

            poll(lambda: free() == usable, ROOM_SECONDS)
            nodes = free()
            if busy := passed - {node.name for node in nodes}:
                tests.append(TestResult(test_jobs.RUNS_JOBS, tuple(sorted(busy)), "not tested", test_jobs.NO_ROOM))
            return tests + (self._run_jobs(nodes, phase) if nodes else [])

    def _run_jobs(self, nodes: list[Node], phase: Progress) -> list[TestResult]:
        with self.submitting([node.name for node in nodes]):
            phase.detail("srun")
            tests = [self._srun_across(login, nodes) for login in self.logins]
            # It writes no file, so it needs no home.
            batch = self.submit_batch(f"sbatch as {self.user}", nodes[0], "", "--output=/dev/null")
            phase.detail("GPU jobs")
            forks = self.ctx.pool.forks
            for found in in_parallel(lambda node: self._cards(node, self._states[node.name]), nodes, forks):
                tests += found
            tests += [self._kept_cores(node) for node in nodes if node.cpus_kept_per_gpu]
            phase.detail("sbatch")
            tests.append(batch())
            return [*tests, *(test for feature in self.ctx.features for test in feature.verify(self, nodes))]

    @contextmanager
    def reserving(self, names: Collection[str], drain_unless_passed: bool = False) -> Iterator[None]:
        """The test jobs go ahead of the queue, and of others' reservations."""
        self._feature_options()  # A reservation can name only a user whom accounting knows.
        with reserved(self.controller, names, self.user, drain_unless_passed):
            self._reserved = True
            try:
                yield
            finally:
                self._reserved = False

    def _feature_options(self) -> list[str]:
        return [option for feature in self.ctx.features for option in feature.job_options(self)]

    def job(
        self, claim: str, names: list[str], script: str, judge: Callable[[str], str | None], *options: str
    ) -> TestResult:
        """Run a shell script as one task on each node. `judge` says what is wrong with its output, if anything."""
        return self._judged(claim, names, self._srun(self.logins[0], names, script, *options), judge)

    def _registration(self, state: NodeState) -> TestResult:
        claim, version = "is registered and in service", self.record.chosen_build.version
        if state.held_by_person or (state.held_by_us and "outside Slurm" in state.reason):
            return TestResult(claim, (state.name,), "not tested", f"drained: {state.reason}")
        if state.out_of_service or not state.registered:
            return _result(claim, [state.name], f"{'+'.join(sorted(state.states)).lower()} {state.reason}".strip())
        return _result(claim, [state.name], None if state.version == version else f"its slurmd is {state.version}")

    @contextmanager
    def submitting(self, nodes: Collection[str]) -> Iterator[None]:
        """Use a partition of the users' where one will do, else a hidden one of our own, and leave no job behind."""
        names, words = set(nodes), slurm.read_partitions(self.controller)
        self._states = slurm.read_nodes(self.controller)
        plain = (it for it in self.cluster.partitions if it.is_plain and words.get(it.name) == "up")
        fitting = [partition for partition in plain if names <= set(partition.nodes)]
        tidy = [["scancel", f"--name={JOB_NAME}", f"--user={self.user}"]]
        tidy += [] if fitting else [["scontrol", "delete", f"PartitionName={JOB_NAME}"]]
        self.controller.on_disconnect("jobs", *tidy)
        if not fitting:
            self.controller.run(*tidy[1])
            own = (f"PartitionName={JOB_NAME}", f"Nodes={fold(names)}", "Hidden=YES", "PriorityTier=0")
            self.controller.check_output("scontrol", "create", *own)
        partition = max(fitting, key=lambda partition: partition.default).name if fitting else JOB_NAME
        self._options = [
            f"--job-name={JOB_NAME}",
            f"--partition={partition}",
            f"--mem={test_jobs.JOB_MB}",
            f"--time={allowing_for(len(names), 2)}",
        ]
        self._options += ["--chdir=/tmp", "--cpus-per-task=1", *self._feature_options()]
        self._options += [f"--reservation={RESERVATION}"] if self._reserved else []
        yield
        for command in tidy:
            poll(partial(lambda argv: self.controller.run(*argv).ok, command), 10)
        self.controller.on_disconnect("jobs")

    def _srun(self, login: Session, names: list[str], script: str, *options: str, under: Sequence[str] = ()) -> Output:
        # Each job on a node that has dropped off the network would take its whole time limit to fail.
        for name in names:
            if (session := self.ctx.pool.sessions.get(name)) and not session.alive:
                raise session.lost()
        placing = (f"--nodelist={fold(names)}", f"--nodes={len(names)}", f"--ntasks={len(names)}")
        argv = (
            "srun",
            *self._options,
            *placing,
            f"--immediate={allowing_for(len(names), START_SECONDS)}",
            *options,
            "/bin/sh",
            "-c",
            script,
        )
        attempt = partial(login.run, *under, *argv, timeout=allowing_for(len(names), JOB_SECONDS), user=self.user)
        output = attempt()
        return attempt() if _found_busy(output) and self._may_start_now(names) else output

    def _may_start_now(self, names: Collection[str]) -> bool:
        """What kept a job waiting may have gone in its last seconds, and left no trace. So a node gets one more try."""
        if self._await_completing(names):
            return True
        if self._retried.issuperset(names) or self._stuck.intersection(names) or self._taken(names):
            return False
        self._retried.update(names)
        return True

    def _await_completing(self, names: Collection[str]) -> bool:
        """Whether an ended job held one of these nodes, and no longer does."""

        def completing() -> set[str]:
            states = slurm.read_nodes(self.controller)
            return {name for name in names if "COMPLETING" in states[name].states}

        if not (held := completing()) or held & self._stuck:
            return False
        poll(lambda: not completing(), COMPLETING_SECONDS)
        self._stuck |= completing()
        return not held & self._stuck

    def _judged(self, claim: str, names: list[str], output: Output, judge: Callable[[str], str | None]) -> TestResult:
        if _found_busy(output) and self._taken(names):
            return TestResult(claim, tuple(names), "not tested", test_jobs.NO_ROOM)
        failure = _failure(output)
        if not failure and (failure := judge(output.stdout)):
            # srun can exit with 0 although its task never started.
            failure = "; ".join([failure, *(line for line in output.stderr.splitlines() if "error" in line)][:3])
        return _result(claim, names, failure)

    def _taken(self, names: Collection[str]) -> bool:
        """Whether somebody's job has taken the room, or a card, that one of these very nodes had."""
        usage = slurm.read_usage(self.controller, self.cluster)
        return not test_jobs.with_room(self.cluster, usage).issuperset(names) or any(
            sum(usage.nodes[name].gpus_used.values()) > sum(self._states[name].gpus_used.values()) for name in names
        )

    def _srun_across(self, login: Session, nodes: list[Node]) -> TestResult:
        names = [node.name for node in nodes]

        def judge(said: str) -> str | None:
            return test_jobs.judge_hello(names, self.uid, said) or judge_limits(self.record.files["slurm.conf"], said)

        output = self._srun(login, names, f"{test_jobs.HELLO_JOB}; {SHOW_LIMITS}", under=UNDER_LOW_LIMITS)
        return self._judged(f"srun from {login.name} as {self.user}", names, output, judge)

    def _gpu_job(
        self, claim: str, node: Node, script: str, judge: Callable[[str], str | None], *options: str
    ) -> TestResult:
        def judge_both(said: str) -> str | None:
            return judge(said) or judge_cuda(self.record.files["gres.conf"], said)

        return self.job(claim, [node.name], SHOW_CUDA + script, judge_both, *options)

    def submit_batch(self, claim: str, node: Node, script: str, *more: str) -> Callable[[], TestResult]:
        """Return a function that waits for the result."""
        options = (*self._options, f"--nodelist={node.name}", "--parsable", "--no-requeue", *more)
        script = f'test "$(id -u)" = {self.uid} || exit; {script}'
        submitted = self.logins[0].run("sbatch", *options, f"--wrap={script}", user=self.user)

        def state() -> str:
            return self.controller.check_output(
                "squeue", "-ah", "-t", "all", "-o", "%T", "-j", submitted.stdout.strip()
            ).strip()

        def has_ended() -> bool:
            return state() not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")

        def result() -> TestResult:
            if not submitted.ok:
                return _result(claim, [node.name], _failure(submitted))
            poll(has_ended, 2 * START_SECONDS, 0.3)
            if state() == "PENDING" and self._may_start_now([node.name]):
                poll(has_ended, 2 * START_SECONDS, 0.3)
            if (last := state()) == "PENDING":
                self.controller.run("scancel", submitted.stdout.strip())
            if last == "PENDING" and self._taken([node.name]):
                return TestResult(claim, (node.name,), "not tested", test_jobs.NO_ROOM)
            return _result(claim, [node.name], None if last == "COMPLETED" else f"the job is {last}")

        return result

    def _kept_cores(self, node: Node) -> TestResult:
        """The job is only offered, never queued."""
        claim = "a job without a GPU cannot have every core"
        options = (*self._options, f"--nodelist={node.name}", f"--cpus-per-task={node.job_cpus}", "--test-only")
        output = self.logins[0].run("sbatch", *options, "--wrap=true", user=self.user)
        if output.ok or "configuration is not available" in output.stderr:
            return _result(claim, [node.name], "Slurm would start one" if output.ok else None)
        return TestResult(claim, (node.name,), "not tested", _failure(output) or "")

    def _cards(self, node: Node, state: NodeState) -> list[TestResult]:
        confined = self.cluster.confines_gpus
        if node.offered and not (confined or self.cluster.assigns_gpus):
            claim = "a job has the whole node and sees every card"
            return [self._gpu_job(claim, node, test_jobs.GIVEN_CARDS_JOB, partial(test_jobs.judge_seen_cards, node))]
        requests: list[tuple[str | None, int]] = [(None, 0)] if node.gpus and confined else []
        requests += [(gpu_type, count) for gpu_type, most in node.gpu_counts.items() for count in sorted({1, most})]
        tests = []
        for gpu_type, count in requests:
            gres = f"gpu:{gpu_type}:{count}"
            claim = f"a job with {gres} opens its own and no other" if count else "a job without a GPU opens none"
            script, judge = test_jobs.CARDS_JOB, partial(test_jobs.judge_cards, node, gpu_type, count)
            if not confined:
                claim = f"a job with {gres} gets its own, though nothing keeps it from the others"
                script, judge = test_jobs.GIVEN_CARDS_JOB, partial(test_jobs.judge_given_cards, node, count)
            if gpu_type and count > node.gpu_counts[gpu_type] - state.gpus_used.get(gpu_type, 0):
                tests.append(TestResult(claim, (node.name,), "not tested", test_jobs.NO_ROOM))
            elif count:
                tests.append(self._gpu_job(claim, node, script, judge, f"--gres={gres}"))
            else:
                tests.append(self.job(claim, [node.name], script, judge))
        return tests


def choose_user(ctx: Context, hosts: Collection[str], named: str | None, ssh_account: str) -> tuple[str, int]:
    """An ordinary user with one uid on all hosts: the one named, else the SSH account, else nobody."""
    for user in [named] if named else [ssh_account, "nobody"]:
        uids = ctx.pool.each(hosts, partial(lambda name, session: session.run("id", "-u", "--", name).stdout, user))
        distinct = {uid.strip() for uid in uids.values()}
        if len(distinct) == 1 and (uid := distinct.pop()) not in ("", "0"):
            return user, int(uid)
    raise InputError(
        f"{named or ssh_account} is not an ordinary user with the same uid on every host",
        "Name one who is with --as.",
        [f"{name}: {uid.strip() or 'no such user'}" for name, uid in list(uids.items())[:10]],
    )


def _found_busy(output: Output) -> bool:
    return "Unable to allocate resources" in output.stderr and "busy" in output.stderr


def _failure(output: Output) -> str | None:
    return None if output.ok else "; ".join(output.last_lines(2)) or f"exit code {output.code}"


def _result(claim: str, hosts: Collection[str], failure: str | None) -> TestResult:
    return TestResult(claim, tuple(hosts), "failed" if failure else "passed", failure or "")
