"""What can be checked of the cluster's files with no Docker engine and no Kubernetes."""

import shutil
import subprocess
import sys

import httpx
import kubernetes_validate
import pytest
import yaml

from fmrec.store.models import ModelStore
from tests import planted
from tests.app.calls import rate
from tests.compose import services
from tests.conftest import missing
from tests.processes import ROOT, environment, fmrec, server, until
from tests.servers import free_ports

SECRETS = {
    name: f"a/{name}@"
    for name in ("POSTGRES_PASSWORD", "S3_ACCESS_KEY", "S3_SECRET_KEY", "FMREC_API_KEY")
}
MANIFESTS = {
    each["kind"]: each
    for each in yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text())
}


def only_container(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


@pytest.mark.parametrize("left_out", SECRETS)
def test_compose_has_no_default_password(left_out):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        services("deploy/compose.yml", **SECRETS | {left_out: ""})
    assert f"set {left_out}" in refusal.value.stderr.decode()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["Deployment", "Service", "PodDisruptionBudget", "CronJob"])
def test_manifests_meet_the_kubernetes_schemas(kind):
    assert kubernetes_validate.validate(MANIFESTS[kind], "1.32", strict=True) == "1.32"


def test_the_commands_and_probes_of_both_work_on_real_servers(
    bucket, postgres, s3_server, tmp_path
):
    compose = services("deploy/compose.yml", **SECRETS, FMREC_DATA="ratings.csv")
    assert [name for name, service in compose.items() if "ports" in service] == ["proxy"]
    assert "127.0.0.1" in str(compose["proxy"]["ports"])

    planted.ratings().write_csv(tmp_path / "ratings.csv")
    for_this_test = {
        "FMREC_DATABASE": postgres,
        "FMREC_MODELS": bucket,
        "FMREC_ITERATIONS": "5",
        "FMREC_NO_VALIDATE": "1",
    }
    env = compose["api-1"]["environment"] | s3_server.settings | for_this_test
    make_bucket = [sys.executable, "-c", *compose["bucket"]["command"]]
    subprocess.run(make_bucket, env=environment(env), check=True)
    train = compose["train"]["command"]
    assert "Published" in fmrec(*train, cwd=tmp_path, env=env).stdout
    assert "Published" not in fmrec(*train, cwd=tmp_path, env=env).stdout

    api = only_container(MANIFESTS["Deployment"])
    retrain = only_container(MANIFESTS["CronJob"]["spec"]["jobTemplate"])
    assert api["args"] == compose["api-1"]["command"] == compose["api-2"]["command"]
    with server(*api["args"], "--host", "127.0.0.1", cwd=tmp_path, env=env) as client:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert client.get(api[probe]["httpGet"]["path"]).is_success
        assert client.get("/model").status_code == 401
        client.headers["x-api-key"] = SECRETS["FMREC_API_KEY"]
        rate(client, "ada", {1: 5})
        assert fmrec(*retrain["args"], cwd=tmp_path, env=env).stdout.startswith("published")
        until(lambda: client.get("/model").json()["data"]["rows"] == 5761)


def test_seaweedfs_has_no_network_and_its_gateway_gives_s3_alone(bucket, s3_server, monkeypatch):
    compose = services("deploy/compose.yml", **SECRETS)
    assert compose["seaweedfs"]["network_mode"] == "none"
    assert (
        f"-s3.localSocket={compose['s3']['environment']['SOCKET']}"
        in (compose["seaweedfs"]["command"])
    )

    haproxy = shutil.which("haproxy") or missing("HAProxy is not installed")
    (port,) = free_ports(1)
    env = {"LISTEN": f"127.0.0.1:{port}", "SOCKET": s3_server.socket}
    with subprocess.Popen([haproxy, "-f", ROOT / "deploy" / "s3-gateway.cfg"], env=env) as gateway:
        try:
            address = f"http://127.0.0.1:{port}"
            until(lambda: httpx.get(f"{address}/healthz").is_success)
            assert httpx.get(f"{address}/fmrec").status_code == 403
            monkeypatch.setenv("AWS_ENDPOINT_URL", address)
            ModelStore(bucket).storage.prepare()
        finally:
            gateway.terminate()
