from contextlib import closing

import pytest

from fmrec.store.event_log import EventLog


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/deep/ratings.db"
    return request.getfixturevalue("postgres")


@pytest.fixture
def event_log(url):
    with closing(EventLog(url)) as opened:
        yield opened
