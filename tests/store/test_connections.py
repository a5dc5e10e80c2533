"""Databases in odd places or with odd settings, and those that are set up wrongly."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from fmrec.data.changes import Change
from fmrec.errors import Unavailable, WrongDatabase
from fmrec.store.connections import Connections
from fmrec.store.event_log import EventLog
from tests.processes import server, until
from tests.servers import free_ports
from tests.store.changes import read, unnumbered

EVENT = Change("event", "東é", "1", details={"mood": "東"})


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def stored(database):
    with closing(EventLog(database)) as event_log:
        return unnumbered(read(event_log))


def store(database, count=1):
    with closing(EventLog(database)) as event_log:
        for _ in range(count):
            event_log.append("d", [(EVENT, None)])


def database_with(postgres_server, encoding):
    name = f"test_{secrets.token_hex(4)}"
    statement = f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
    run(f"{postgres_server.url}/postgres", statement)
    return f"{postgres_server.url}/{name}"


@pytest.mark.parametrize("folder", ["what?", "a%20b", "a b#c@d:e"])
def test_a_folders_name_is_taken_as_it_is(tmp_path, folder):
    store(tmp_path / folder / "fmrec.db")
    assert stored(tmp_path / folder / "fmrec.db") == [EVENT]
    assert [path.name for path in tmp_path.iterdir()] == [folder]


def test_sqlite_flushes_the_drive(tmp_path):
    with closing(Connections("", tmp_path / "db")) as connections, connections.reading() as reader:
        assert reader.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_a_search_path_keeps_two_services_apart(postgres):
    run(postgres, "CREATE SCHEMA prod; CREATE SCHEMA staging")
    store(f"{postgres}?options=-csearch_path=staging")
    assert stored(f"{postgres}?options=-csearch_path=staging") == [EVENT]
    assert stored(f"{postgres}?options=-csearch_path=prod") == []


@pytest.mark.parametrize(("options", "lock_timeout"), [("", "3s"), ("-clock_timeout=9s", "9s")])
def test_the_only_start_up_options_are_the_users_own_and_they_win(postgres, options, lock_timeout):
    url = postgres.replace("postgresql", "postgresql+psycopg") + f"?options={options}"
    with closing(Connections(url, None)) as connections, connections.reading() as reader:
        assert reader.connection.dbapi_connection.info.options == options
        assert reader.exec_driver_sql("SHOW lock_timeout").scalar() == lock_timeout


def test_sql_ascii_holds_any_text_and_latin1_is_refused(postgres_server):
    url = database_with(postgres_server, "SQL_ASCII")
    store(url)
    assert stored(url) == [EVENT]
    with pytest.raises(WrongDatabase, match="encoding LATIN1"):
        store(database_with(postgres_server, "LATIN1"))


def test_writers_take_turns_whatever_the_default_isolation(postgres):
    name = postgres.rpartition("/")[2]
    run(postgres, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    with ThreadPoolExecutor() as pool:
        list(pool.map(store, [postgres] * 4, [20] * 4))
    assert len(stored(postgres)) == 80


def test_a_wrong_password_is_a_mistake_and_a_server_that_is_down_is_not(postgres):
    role = f"role_{secrets.token_hex(4)}"
    run(postgres, f"CREATE ROLE {role} LOGIN PASSWORD 'right'")
    ((rules,),) = run(postgres, "SHOW hba_file")
    others = Path(rules).read_text()
    Path(rules).write_text(f"host all {role} all scram-sha-256\n{others}")
    run(postgres, "SELECT pg_reload_conf(), pg_sleep(0.2)")
    with pytest.raises(WrongDatabase, match="password authentication failed"):
        stored(postgres.replace("test@", f"{role}:wrong@"))

    (port,) = free_ports(1)
    with pytest.raises(Unavailable, match="is unavailable"):
        stored(f"postgresql://test@127.0.0.1:{port}/any")


@pytest.mark.parametrize("mistake", ["name", "role"])
def test_the_service_is_not_ready_until_a_mistake_is_put_right(postgres, project, mistake):
    name = f"test_{secrets.token_hex(4)}"
    if mistake == "name":
        url = f"{postgres.rpartition('/')[0]}/{name}"
        cause = "does not exist"
        remedy = f"CREATE DATABASE {name}"
    else:
        run(postgres, f"CREATE ROLE {name} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        url = postgres.replace("test@", f"{name}@")
        cause = "permission denied"
        remedy = f"GRANT CREATE ON SCHEMA public TO {name}"

    with server("serve", "--database", url, cwd=project) as api:
        reply = api.get("/health/ready")
        assert reply.status_code == 503
        assert cause in reply.json()["detail"]
        run(postgres, remedy)
        assert until(lambda: api.get("/health/ready").is_success)
