"""Processes in units and pods. tests/guests/guest_kubernetes.py has a real kubelet."""
import contextlib
import os
import uuid

from support.kernel import Cgroup


class Node(contextlib.ExitStack):
    """Cgroups beneath ours, and a /var/log that only gcbpf sees."""

    def __init__(self, run, name):
        super().__init__()
        self.run, self.logs, self.top = run, run.folder / "log", Cgroup("pids")
        self.top.path = self.top.path.with_suffix(f".{name}")
        self.enter_context(self.top)
        for folder in ("pods", "containers"):
            (self.logs / folder).mkdir(parents=True)
        self.prefix = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /var/log; exec "$@"',
                       self.logs]

    def place(self, target, *names):
        group = self.top
        for name in names:
            group = Cgroup("pids", group)
            group.path = group.path.with_name(name)
            if not group.path.exists():
                self.enter_context(group)
        group.add(target.pid)
        return target

    def place_in_pod(self, target, namespace, pod):
        """All pods lie under one unit. Returns the link, which the kubelet makes last."""
        uid, container = str(uuid.uuid4()), os.urandom(32).hex()
        (self.logs / f"pods/{namespace}_{pod}_{uid}").mkdir()
        self.place(target, "containerd.service",
                   f"kubepods-pod{uid.replace('-', '_')}.slice:cri-containerd:{container}")
        return self.logs / f"containers/{pod}_{namespace}_app-{container}.log"
