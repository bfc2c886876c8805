"""`labslurm verify`."""

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption, VerifyAsOption


def verify(cluster: ClusterFlags, verify_as: VerifyAsOption = None, as_json: JsonOption = False) -> None:
    """Test the cluster with real jobs, run by an ordinary user.

    Example: labslurm verify --as alice
    """
    from labslurm.checks.test_jobs import require_passed
    from labslurm.cli import json_models
    from labslurm.cli.summary import print_tests
    from labslurm.workflows import verify as operation

    with cluster.run("verify") as ctx:
        tests = operation.verify(ctx, verify_as)
        if as_json:
            json_models.Verify.print({"proofs": tests})
        else:
            print_tests(tests)
        require_passed(tests)
