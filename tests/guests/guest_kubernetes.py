"""The shipped DaemonSet and image, on a real node. Pods come, restart and go."""
import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from guests.cluster import NODE, Cluster, write
from support.paths import ROOT
from support.prometheus import Scrape, request

FILES = Path("/tmp/files")
LIMIT = 200 << 20
PYTHON, GO = ["/usr/bin/python3", "-S", "/collect.py"], ["/collect"]


@pytest.fixture
def cluster(run):
    cluster = Cluster(run)
    yield cluster
    print(cluster.logs())


def pod_spec(**commands):
    """CPython comes from the node's /usr, and the Go program from the image."""
    volumes = {"usr": "/usr", "files": str(FILES)}
    return {
        "nodeName": NODE, "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsUser": 1000},
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in volumes.items()],
        "containers": [{
            "name": name, "image": "localhost/workloads:1", "command": command,
            "env": [{"name": "FILE", "value": f"{FILES}/{name}"}],
            "resources": {"limits": {"memory": str(LIMIT)}},
            "volumeMounts": [{"name": volume, "mountPath": path}
                             for volume, path in volumes.items()]}
            for name, command in commands.items()]}


def ask(container, times):
    (FILES / f"{container}.said").unlink(missing_ok=True)
    (FILES / "new").write_text(str(times))
    (FILES / "new").rename(FILES / f"{container}.ask")


def own_count(cluster, container):
    said = FILES / f"{container}.said"
    return int(cluster.until(lambda: said.exists() and said.read_text(), f"count of {container}"))


def deploy_gcbpf(cluster):
    """Returns its address. There is no scheduler, so this binds its pod."""
    applied = subprocess.run(["kubectl", "create", "--validate=strict", "--warnings-as-errors",
                              "-f", ROOT / "packaging/kubernetes/gcbpf.yaml"], capture_output=True)
    assert applied.returncode == 0, applied.stderr
    (pod,) = cluster.until(lambda: cluster.pods("gcbpf"), "pod of the DaemonSet")
    name = pod["metadata"]["name"]
    cluster.api(f"/api/v1/namespaces/gcbpf/pods/{name}/binding",
                {"metadata": {"name": name}, "target": {"name": NODE}})

    def address():
        for status in (pod["status"] for pod in cluster.pods("gcbpf")):
            for container in status.get("containerStatuses", []):
                assert not container["restartCount"], container
                return container["ready"] and f"{status['podIP']}:9847"

    return cluster.until(address, "ready gcbpf")


def test_each_pod_has_its_names_and_its_own_count(cluster):
    # As in most images. With debug files of its own, a process is hooked only once it has started.
    shutil.rmtree("/usr/lib/debug", ignore_errors=True)
    address = deploy_gcbpf(cluster)

    def scrape():
        """A guest that is short of CPU can miss the time that gcbpf gives a connection."""
        for _ in range(5):
            with contextlib.suppress(ConnectionError, TimeoutError):
                return Scrape(request(address, "/metrics").body.decode())
        pytest.fail("gcbpf does not answer")

    def await_processes(container, counts):
        """Its series, one for each time that it started."""
        cluster.until(lambda: counts == sorted(count for _, count in scrape().select(
            "processes", container=container, runtime=expected[container]["runtime"])),
            f"{counts} processes in {container}")

    FILES.mkdir()
    FILES.chmod(0o777)
    cluster.api("/api/v1/namespaces", {"metadata": {"name": "shop"}})
    cluster.api("/apis/apps/v1/namespaces/shop/deployments", {"metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}},
                     "spec": pod_spec(app=PYTHON, proxy=GO)}}})
    (web,) = cluster.until(lambda: cluster.pods("shop"), "pod of the Deployment")
    static = write("static/cache.json", {"apiVersion": "v1", "kind": "Pod", "spec": pod_spec(
        store=GO), "metadata": {"name": "cache", "namespace": "default"}})
    of_web = {"service": "web", "namespace": "shop", "pod": web["metadata"]["name"],
              "pod_id": web["metadata"]["uid"]}
    expected = {"app": {**of_web, "runtime": "cpython"}, "proxy": {**of_web, "runtime": "go"},
                "store": {"service": "cache", "namespace": "default", "pod": f"cache-{NODE}",
                          "runtime": "go"}}
    own = {}
    for times, container in enumerate(expected, 3):
        await_processes(container, [1])
        ask(container, times)
        own[container] = [own_count(cluster, container)]
    running = scrape()
    print(*running.select("processes"), sep="\n")

    ask("app", 0)
    static.unlink()
    await_processes("app", [0, 1])
    ask("app", 11)
    own["app"].append(own_count(cluster, "app"))
    await_processes("store", [0])
    final = scrape()
    print(own, *final.select("pause_seconds_count"), sep="\n")
    for container, labels in expected.items():
        series = final.select("pause_seconds_count", container=container)
        assert all(labels.items() <= found.items() for found, _ in series), series
        assert sorted(count for _, count in series) == sorted(own[container])
        assert running.sum("memory_limit_bytes", container=container) == LIMIT
    assert len(final.select("processes", namespace="shop")) == 3, "none is runc's"
    assert final.sum("processes", container="proxy", command="collect") == 1
    assert final.sum("pause_seconds_count", service="kubelet") > 0
    assert final.sum("lost_events_total") == 0
    assert not cluster.pods("gcbpf")[0]["status"]["containerStatuses"][0]["restartCount"]
