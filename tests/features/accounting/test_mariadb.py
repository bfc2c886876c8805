import pytest

from labslurm.features.accounting.mariadb import is_private


@pytest.mark.parametrize(
    ("package", "private"),
    [
        *((name, True) for name in ("mysql-server-8.0", "mysql-client-core-8.0", "mysql-community-client")),
        *((name, True) for name in ("mysql-server-core", "percona-server-server", "percona-xtradb-cluster-client")),
        *((name, False) for name in ("mysql-common", "libmysqlclient21", "default-mysql-server", "mariadb-server")),
    ],
)
def test_mariadb_is_only_unpacked_where_its_packages_would_remove_mysql(bare_host, package, private):
    assert is_private(bare_host(packages=frozenset({package}))) == private
