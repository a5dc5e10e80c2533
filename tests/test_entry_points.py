"""`uvicorn app.main:app` and `python -m trainer`, which work from a checkout."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import httpx

from fmrec import Recommender
from tests.app.calls import item_ids, listed, metric, rate
from tests.cli.test_settings import rating_settings
from tests.processes import QUICK, ROOT, UVICORN, environment, fmrec, server, until

FORWARDED = {"x-forwarded-for": "192.0.2.7"}


def test_uvicorns_workers_share_their_writes_and_metrics(project, postgres, tmp_path):
    """On PostgreSQL, where only the workers' own folder can tell one of another's write."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    env = {"FMREC_DATABASE": postgres, "TMPDIR": str(temporary)}
    with server("--workers", 2, program=UVICORN, cwd=project, env=env) as api:
        until(lambda: api.log().count("Application startup complete") == 2)
        api.headers["connection"] = "close"
        for _ in range(30):
            top = item_ids(listed(api, "zed"))[0]
            rate(api, "zed", {top: 4})
            assert top not in item_ids(listed(api, "zed"))
        until(lambda: metric(api.get("/metrics").text, "fmrec_lists_total") == 60)
        assert metric(api.get("/metrics").text, "fmrec_ratings_written_total") == 30

        assert api.get("/recommend/1", headers=FORWARDED).status_code == 403
        assert '"route":"/recommend/{user_id}"' in api.log()
        assert "zed" not in api.log()
        assert len(list(temporary.glob("fmrec-*"))) == 1
    assert list(temporary.glob("fmrec-*")) == []


def test_uvicorn_takes_settings_from_the_environment_and_then_the_file(trained, tmp_path):
    (tmp_path / "fmrec.toml").write_text(
        f'models = "{trained / "models"}"\nallowed-hosts = ["Recs.example"]\nallow_open = false\n'
    )
    env = {"FMREC_ALLOW_OPEN": "true"}
    with server("--root-path", "/recs", program=UVICORN, cwd=tmp_path, env=env) as api:
        assert listed(api, "1")["source"] == "personal"
        assert api.get("/model", headers=FORWARDED).status_code == 200
        assert api.get("/model", headers={"host": "recs.example"}).status_code == 200
        assert api.get("/model", headers={"host": "other.example"}).status_code == 403

    (tmp_path / "fmrec.toml").write_text('apikey = "sesame"')
    done = fmrec("--port", 0, program=UVICORN, cwd=tmp_path, ok=False)
    assert "there is no setting 'apikey'" in done.stderr


def test_uvicorn_answers_on_a_unix_socket(project):
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        path = f"{folder}/fmrec.sock"
        transport = httpx.HTTPTransport(uds=path)
        with (
            subprocess.Popen([*UVICORN, "--uds", path], cwd=project, env=environment()) as process,
            httpx.Client(transport=transport, base_url="http://localhost") as api,
        ):
            try:
                until(Path(path).exists)
                assert until(lambda: listed(api, "1"))["source"] == "personal"
                assert api.get("/recommend/1", headers=FORWARDED).status_code == 403
            finally:
                process.terminate()


def test_python_m_trainer_is_fmrec_train(trained, tmp_path):
    (tmp_path / "fmrec.toml").write_text("factors = 3")
    program = [sys.executable, "-m", "trainer"]
    done = fmrec(trained / "ratings.csv", *QUICK, program=program, cwd=tmp_path)
    recommender = Recommender.load(tmp_path / "models", database=None)
    assert done.stdout == f"Published model {recommender.version}\n"
    assert rating_settings(tmp_path)["factors"] == 3


def test_the_wheel_installs_no_app(tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    packages = {name.split("/")[0] for name in names if ".dist-info/" not in name}
    assert packages == {"fmrec", "trainer"}
    assert "trainer/__main__.py" in names
