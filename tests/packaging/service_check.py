"""Runs as root in the guest of test_fresh.py, which has the .deb installed."""
import re
import subprocess
import time
import urllib.request

LABELS = 'service="app"', 'runtime="cpython"', 'unit="app.service"', 'kind="generation 2"'
APP = "import gc, time\nwhile True: gc.collect(); time.sleep(0.2)"


def systemctl(*arguments):
    return subprocess.getoutput(f"systemctl {' '.join(arguments)}")


def await_metric(pattern):
    for _ in range(120):
        try:
            text = urllib.request.urlopen("http://127.0.0.1:9847/metrics").read().decode()
            if re.search(pattern, text):
                return text
        except OSError:
            pass
        time.sleep(0.5)
    raise AssertionError(f"no {pattern}")


assert systemctl("is-enabled", "gcbpf") == "disabled"
assert systemctl("is-active", "gcbpf") == "inactive"
with open("/etc/default/gcbpf", "a") as settings:
    settings.write('GCBPF_OPTIONS="--explain --max-services 77"\n')
systemctl("enable", "--now", "gcbpf")
await_metric("gcbpf_services_limit 77")

# Another user's service, started later, from a folder that the unit hides.
subprocess.run("install -D /usr/bin/python3 /home/app/python3 && chown -R nobody /home/app && "
               "chmod -R go= /home/app", shell=True, check=True)
subprocess.run(["systemd-run", "-u", "app", "--uid=nobody", "/home/app/python3", "-c", APP],
               check=True)
metrics = await_metric("gcbpf_kind_pauses_total" + "".join(f"(?=.*{each})" for each in LABELS))
assert "gcbpf_explained_seconds_total{" in metrics
assert "\ngcbpf_attach_failures_total 0\n" in metrics

subprocess.run(["dpkg", "--purge", "gcbpf"], check=True)
assert systemctl("is-active", "gcbpf") == "inactive" and systemctl("is-active", "app") == "active"
print("The service works.")
