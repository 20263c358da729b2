"""A Kubernetes cluster of one node, inside a guest. Only `prepare` runs on the host."""
import json
import os
import shutil
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

from guests.machines import debian_kernel, output
from support import conda
from support.debian import unpacked
from support.paths import PROGRAMS, ROOT

KERNEL = "6.1"
PREPARED = ROOT / "build/cluster"
HOME = Path("/var/tmp/cluster")
NODE, NODE_ADDRESS, API = "node-1", "10.9.0.1", "https://127.0.0.1:6443"
TOKEN = "only-in-the-guest"
PATIENCE = 900


def programs():
    return [conda.environment("kubernetes1.34", "kubernetes-node=1.34", "kubernetes-server=1.34",
                              "kubernetes-client=1.34") / "bin",
            unpacked("containerd") / "usr/bin", unpacked("runc") / "usr/sbin",
            unpacked("etcd-server") / "usr/bin",
            unpacked("containernetworking-plugins") / "usr/lib/cni"]


def prepare():
    """The image of gcbpf, and one with the workloads that is the pods' sandbox too."""
    shutil.rmtree(PREPARED, ignore_errors=True)
    (root := PREPARED / "root").mkdir(parents=True)
    output("make", "-C", ROOT, "image")
    output("go", "build", "-o", root / "collect", PROGRAMS / "pods/collect.go",
           env={**os.environ, "CGO_ENABLED": "0"})
    for file in ("/bin/busybox", PROGRAMS / "pods/collect.py"):
        shutil.copy(file, root)
    for name in ("lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    image = ["--image", f"{PREPARED}/layout:1"]
    output("umoci", "init", "--layout", PREPARED / "layout")
    output("umoci", "new", *image)
    output("umoci", "insert", *image, root, "/")
    output("umoci", "config", *image,
           *(f"--config.entrypoint={word}" for word in ("/busybox", "sleep", "1d")))
    output("tar", "-cf", PREPARED / "workloads.tar", "-C", PREPARED / "layout", ".")
    (PREPARED / "paths").write_text(json.dumps(
        [str(path) for path in (debian_kernel(KERNEL), *programs())]))


def write(name, content):
    (path := HOME / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


class Cluster:
    """etcd, the API server, its controllers, containerd and the kubelet, with a pod network."""

    def __init__(self, run):
        assert os.environ.get("GCBPF_TEST_EMULATED"), "this changes the machine, so only in a guest"
        self.run, self.daemons, self.started = run, {}, time.monotonic()
        self.tls = ssl.create_default_context()
        kernel, *folders = json.loads((PREPARED / "paths").read_text())
        os.environ["PATH"] = ":".join([*folders, os.environ["PATH"]])
        os.environ["KUBECONFIG"] = str(write("kubeconfig", {
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": API,
                                                   "certificate-authority": f"{HOME}/api.crt"}}],
            "users": [{"name": "c", "user": {"token": TOKEN}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}))
        output("modprobe", "-d", kernel, "veth")
        output("busybox", "ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo")
        output("mount", "--make-rshared", "/")
        output("busybox", "hostname", "guest")
        self.start_containerd(plugins=folders[-1])
        self.start_control_plane()
        self.start_kubelet()

    def start(self, *command):
        with write(f"{command[0]}.log", "").open("w") as log:
            self.daemons[command[0]] = self.run.target(
                "sh", "-c", 'exec "$@" >&2', "sh", *command, ready=None, stderr=log,
                env={**os.environ, "GOGC": "300"})

    def until(self, condition, what):
        """Polls slowly, since the guest has one emulated CPU."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            ended = [name for name, daemon in self.daemons.items() if daemon.poll() is not None]
            assert not ended and time.monotonic() < deadline, f"no {what}; ended: {ended}"
            time.sleep(2)
        print(f"{time.monotonic() - self.started:4.0f} s: {what}", flush=True)
        return result

    def logs(self):
        paths = [*HOME.glob("*.log"), *Path("/var/log/containers").iterdir()]
        return "".join(f"\n== {path}\n{path.read_text()[-1500:]}" for path in paths)

    def api(self, path, body=None, method=None):
        """The answer, or None if the server is not ready to give one."""
        request = urllib.request.Request(
            API + path, body and json.dumps(body).encode(), method=method,
            headers={"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request, context=self.tls, timeout=PATIENCE) as answer:
                return answer.read()
        except urllib.error.HTTPError as error:
            assert not body, error.read()
        except OSError:
            assert not body
        return None

    def pods(self, namespace):
        return json.loads(self.api(f"/api/v1/namespaces/{namespace}/pods") or "{}").get("items", [])

    def start_containerd(self, plugins):
        write("cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [
            {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.9.1.0/24"}}]})
        self.start("containerd", "--config", write("containerd.toml", f"""
            version = 2
            root = "{HOME}/containerd"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "localhost/workloads:1"
            cni = {{bin_dir = "{plugins}", conf_dir = "{HOME}/cni"}}
            """))
        self.until(Path("/run/containerd/containerd.sock").exists, "containerd")
        for name, archive in (("gcbpf", ROOT / "build/gcbpf-image.tar"),
                              ("workloads", PREPARED / "workloads.tar")):
            output("ctr", "--connect-timeout=5m", "-n", "k8s.io", "images", "import", "--base-name",
                   f"localhost/{name}", archive)

    def start_control_plane(self):
        key, certificate = HOME / "api.key", HOME / "api.crt"
        output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1",
               "-keyout", key, "-out", certificate, stderr=subprocess.DEVNULL)
        self.tls.load_verify_locations(certificate)
        self.start("etcd", "--data-dir=/tmp/etcd", "--listen-client-urls=http://127.0.0.1:2379",
                   "--advertise-client-urls=http://127.0.0.1:2379",
                   "--listen-peer-urls=http://127.0.0.1:2380")
        self.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                   "--bind-address=127.0.0.1", f"--advertise-address={NODE_ADDRESS}",
                   f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
                   f"--token-auth-file={write('tokens', f'{TOKEN},admin,1,system:masters')}",
                   f"--service-account-key-file={certificate}", f"--service-account-issuer={API}",
                   f"--service-account-signing-key-file={key}", "--request-timeout=10m",
                   "--service-cluster-ip-range=10.9.2.0/24", "--enable-priority-and-fairness=false",
                   "--etcd-healthcheck-timeout=1m", "--etcd-readycheck-timeout=1m",
                   "--watch-cache=false")
        self.until(lambda: self.api("/readyz"), "API server")
        self.start("kube-controller-manager", f"--kubeconfig={HOME}/kubeconfig", "--secure-port=0",
                   "--leader-elect=false",
                   "--controllers=serviceaccount,daemonset,deployment,replicaset")

    def start_kubelet(self):
        (HOME / "static").mkdir()
        config = write("kubelet.json", {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "staticPodPath": f"{HOME}/static", "cgroupDriver": "cgroupfs", "enableServer": False,
            "authentication": {"webhook": {"enabled": False}}, "resolvConf": "",
            "authorization": {"mode": "AlwaysAllow"}, "makeIPTablesUtilChains": False,
            "localStorageCapacityIsolation": False, "evictionHard": {"memory.available": "1Mi"},
            "runtimeRequestTimeout": "10m", "nodeStatusUpdateFrequency": "1m"})
        self.start("kubelet", f"--config={config}", f"--kubeconfig={HOME}/kubeconfig",
                   f"--root-dir={HOME}/kubelet", f"--hostname-override={NODE}",
                   f"--node-ip={NODE_ADDRESS}", "--housekeeping-interval=1m")
