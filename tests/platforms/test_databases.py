"""A query goes in, and the edges come back as a table: the examples of docs/platforms.md."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import duckdb
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi


@pytest.fixture(scope="module")
def postgres():
    """The URI of a new PostgreSQL that listens only on a socket in a private folder."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed (Debian: postgresql).")
    # It refuses to run as root, and another user cannot enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--no-locale")
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", f"-F -c listen_addresses= -k {folder}")
        try:
            yield f"postgresql://tester@{quote(folder, safe='')}:5432/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
def test_duckdb(lab, chain_file, chain_edges):
    database = duckdb.connect()
    database.read_csv(chain_file).to_table("readings")

    result = lab.estimate(database.sql("select * from readings")).result()
    database.from_arrow(result.to_arrow()).to_table("edges")

    assert database.sql("select * from edges").to_arrow_table().to_pylist() == chain_edges
    assert lab.describe(database.execute("select x from readings limit 99")).result().rows == 99


def test_postgresql(lab, postgres, chain, chain_edges):
    with dbapi.connect(postgres) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("readings", pa.table(chain), mode="replace")

        cursor.execute("select x, y, z from readings")
        result = lab.estimate(cursor).result()
        cursor.adbc_ingest("edges", result.to_arrow(), mode="replace")
        connection.commit()

        cursor.execute("select * from edges order by abs(weight) desc")
        assert cursor.fetch_arrow_table().to_pylist() == chain_edges


def test_postgresql_types(embedded, postgres):
    with dbapi.connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("create type mood as enum ('sad', 'glad')")
        cursor.execute(
            "select (sin(n) * 100)::numeric(8, 2) as price, nullif(n % 3, 0) = 1 as paid, now() as seen, "
            "(array['sad', 'glad'])[1 + n % 2]::mood::text as mood from generate_series(1, 90) n"
        )
        columns = embedded.describe(cursor).result().columns
    types = {name: column.type for name, column in columns.items()}
    assert types == {"price": "continuous", "paid": "binary", "seen": "left out", "mood": "binary"}
    assert columns["paid"].missing == 30
