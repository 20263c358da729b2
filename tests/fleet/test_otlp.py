"""What `gcbpf serve --otlp` sends, and how it bears with a receiver."""
import math
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.build import c_program
from support.otlp import Receiver
from support.packaging import make, shell
from support.paths import GCBPF
from support.processes import wait_for
from support.prometheus import Server
from support.service import settled_use

OFTEN = {"OTEL_METRIC_EXPORT_INTERVAL": "100"}


def variables(more=None, **exporter):
    own = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    return own | (more or {}) | {f"OTEL_EXPORTER_OTLP_{name}": str(value)
                                 for name, value in exporter.items()}


def job(run, *options, env=None, status=0):
    """A batch job with three pauses, which has ended."""
    return run.gcbpf("serve", "--listen", 0, *options, "--", c_program("script.c"),
                     *"repeat 3 pause young 10 done".split(), env=env or variables()).finish(status)


def served(run, url, env):
    target = run.target(c_program("script.c"))
    return target, Server(run, "-p", target.pid, "--otlp", url, env=env)


def requests(server):
    return {labels["result"]: count
            for labels, count in server.scrape().select("otlp_requests_total")}


@pytest.fixture
def closed_port():
    """Ours, so that nobody else's server is behind it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Each of `localhost`, `client` and `other` has a key, and a certificate that signs itself."""
    folder = tmp_path_factory.mktemp("keys")
    shell("""for name in localhost client other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \\
            -addext subjectAltName=DNS:$name -keyout $name.key -out $name.crt; done""", cwd=folder)
    return folder


def secure_receiver(run, keys, **more):
    receiver = Receiver(run, tls={"key": keys / "localhost.key", "cert": keys / "localhost.crt",
                                  **more})
    return receiver, f"https://localhost:{receiver.port}"


def test_a_push_has_every_series_of_a_scrape_and_every_bucket(run):
    receiver, began = Receiver(run), time.time()
    target = run.target(c_program("script.c"), env=variables({"OTEL_SERVICE_NAME": 'a "bill"'}))
    server = Server(run, "-p", target.pid, "--otlp", receiver.url, env=variables(
        {"OTEL_RESOURCE_ATTRIBUTES": "zone=x, zone=a%2Cb ,service.name=tracer"}))
    target.ask("repeat 20 pause young 10 done pause full 3000 begin gc major heap 900 200 end gc "
               "begin stall assist end stall alloc 32 memory arena 1000")
    scrape = server.scrape()
    server.tracer.stop()
    (push,) = receiver.await_count(1)

    def series(name, labels):
        return name, frozenset(labels.items())

    sent = {series(point["metric"]["name"] + "_count" * ("count" in point), point["labels"]):
            float(point.get("count", point.get("asDouble"))) for point in push.points}
    scraped = {series(name, labels): value for name, labels, value in scrape.samples
               if not name.endswith(("_bucket", "_sum"))}
    assert sent.keys() == scraped.keys() and len(sent) == len(push.points)
    assert all(sent[key] == value for key, value in scraped.items()
               if not any(word in key[0] for word in ("second", "rss")) or "_count" in key[0])
    for point in push.points:
        data, name = point["metric"][point["kind"]], point["metric"]["name"]
        kind = {"sum": "counter", "gauge": "gauge"}.get(point["kind"], "histogram")
        assert f"# TYPE {name} {kind}\n" in scrape.text
        assert data.get("isMonotonic", False) == (kind == "counter")
        if kind != "gauge":
            assert data["aggregationTemporality"] == "AGGREGATION_TEMPORALITY_CUMULATIVE"
            assert began < int(point["startTimeUnixNano"]) / 1e9 < int(point["timeUnixNano"]) / 1e9
        assert began < int(point["timeUnixNano"]) / 1e9 < time.time()

    (pauses,), (heap,) = push.select("pause_seconds"), push.select("heap_after_bytes")
    assert (pauses["scale"], push.pauses, heap["asDouble"]) == (5, 22, 200)
    assert (pauses["metric"]["unit"], heap["metric"]["unit"]) == ("s", "By")
    buckets = {pauses["positive"]["offset"] + i: int(count)
               for i, count in enumerate(pauses["positive"]["bucketCounts"]) if int(count)}

    def index(seconds):
        return math.ceil(math.log2(seconds) * 32) - 1  # as the data model defines it

    assert sum(buckets.values()) == 22 and pauses["max"] >= 0.003
    assert (min(buckets), max(buckets)) == (index(pauses["min"]), index(pauses["max"]))
    assert pauses["sum"] == pytest.approx(scrape.sum("pause_seconds_sum"))

    own = push.select("build_info")[0]["resource"]
    assert (own["service.name"], own["zone"]) == ("tracer", "a,b")
    assert pauses["resource"].items() >= {
        "service.name": 'a "bill"', "zone": "a,b", "host.name": socket.gethostname(),
        "process.runtime.name": "gcbpf", "os.type": "linux"}.items()
    assert pauses["resource"]["service.instance.id"] != own["service.instance.id"]
    assert (push.path, push.headers["content-encoding"]) == ("/v1/metrics", "gzip")
    assert push.headers["content-type"] == "application/x-protobuf"


def test_the_variables_alone_cover_a_batch_job(run):
    receiver = Receiver(run)
    said = job(run, env=variables(
        ENDPOINT=f"{receiver.url}/unused", METRICS_ENDPOINT=f"{receiver.url}/own?key=secret",
        HEADERS="Authorization=Basic%20secret==, x-tenant = 7", COMPRESSION="none")).err
    job(run, env=variables(ENDPOINT=f"{receiver.url}/base/"))
    first, second = receiver.await_count(2)
    assert (first.pauses, first.path, second.path) == (3, "/own?key=secret", "/base/v1/metrics")
    assert (first.headers["authorization"], first.headers["x-tenant"]) == ("Basic secret==", "7")
    assert "content-encoding" not in first.headers and "secret" not in said
    assert len({push.select("pause_seconds")[0]["resource"]["service.instance.id"]
                for push in (first, second)}) == 2


def test_nothing_is_sent_unless_it_is_asked_for(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        job(run, "--otlp", "none", env=variables(ENDPOINT=url))
        job(run, env=variables({"OTEL_METRICS_EXPORTER": "none"}, ENDPOINT=url))
        job(run, env=variables({"OTEL_SDK_DISABLED": "TRUE"}, ENDPOINT=url))
        assert "Pushing" not in job(run, env=variables(ENDPOINT="", TRACES_ENDPOINT=url)).err
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_bad_settings_are_named_and_keep_their_secrets(closed_port):
    address = f"127.0.0.1:{closed_port}"
    for settings, expected in [
        ({"ENDPOINT": address}, "ENDPOINT: give a URL"),
        ({"ENDPOINT": f"ftp://{address}"}, "give a URL"),
        ({"ENDPOINT": f"http://{address}/a b"}, "give a URL"),
        ({"ENDPOINT": "http://127.0.0.1:70000"}, "give a URL"),
        ({"ENDPOINT": f"http://me:secret@{address}"}, "user name"),
        ({"PROTOCOL": "grpc"}, "sends http/protobuf"),
        ({"HEADERS": "a=b,secret"}, "HEADERS: item 2"),
        ({"HEADERS": "a=secret%0D%0Ab:c"}, "HEADERS: item 1"),
        ({"METRICS_TIMEOUT": "10s"}, "METRICS_TIMEOUT"),
        ({"COMPRESSION": "zstd"}, "gzip or none"),
        ({"CLIENT_KEY": "key"}, "set both"),
        ({"ENDPOINT": f"https://{address}", "CERTIFICATE": "/none"}, "/none for TLS: No such"),
    ]:
        done = subprocess.run([GCBPF, "serve", "--listen", "0", "--", "true"], capture_output=True,
                              text=True, env=variables(**{"ENDPOINT": f"http://{address}",
                                                          **settings}))
        assert done.returncode and expected in done.stderr and "secret" not in done.stderr


def test_a_retry_sends_the_same_and_waits_as_long_as_it_is_told(run):
    receiver = Receiver(run, {"status": 429, "headers": {"Retry-After": "1"}}, {"raw": ""}, {})
    said = job(run, "--otlp", receiver.url).err
    first, second, third = receiver.await_count(3)
    assert first.points == second.points == third.points
    assert second.time - first.time >= 1 and third.time - second.time >= 0.5
    assert "status 429" in said and "hung up" in said and "works again" in said


def test_only_some_statuses_are_retried(run):
    lasting, passing = (400, 401, 408, 413, 500, 301), (502, 503, 504)
    receiver = Receiver(
        run, {"rejected": 7, "message": "too old\x1b[2J"}, {"rejected": 0, "message": "soon"},
        {"status": 400, "message": "bad unit"}, *({"status": code} for code in lasting[1:]),
        *(answer for code in passing for answer in ({"status": code}, {})))
    _, server = served(run, receiver.url, variables(OFTEN))
    receiver.await_count(2 + len(lasting) + 2 * len(passing))
    counts = requests(server)
    assert (counts["refused"], counts["failed"]) == (len(lasting), len(passing))
    assert server.scrape().sum("otlp_rejected_points_total") == 7
    times = [push.points[0]["timeUnixNano"] for push in receiver.pushes[:3 + len(lasting)]]
    assert len(set(times)) == len(times)
    for words in (r"rejected some points: too old\x1b[2J", "warns: soon", "400: bad unit"):
        assert words in server.tracer.err


def test_a_dead_receiver_is_counted_and_then_gets_all(run, closed_port):
    target, server = served(run, f"http://127.0.0.1:{closed_port}", variables(OFTEN))
    target.ask("repeat 5 pause young 10 done")
    wait_for(lambda: server.scrape().sum("otlp_dropped_pushes_total") > 2, "pushes to be dropped")
    wait_for(lambda: requests(server)["failed"], "a request to fail")
    server.tracer.await_err("cannot connect")
    assert server.tracer.err.count("cannot connect") == 1
    assert Receiver(run, port=closed_port).await_count(1)[0].pauses == 5


def test_a_silent_receiver_holds_up_neither_tracing_nor_the_last_push(run):
    receiver = Receiver(run, {"hangs": True}, {})
    target, server = served(run, receiver.url, variables(OFTEN, TIMEOUT=600000))
    receiver.await_count(1)
    target.ask("repeat 5 pause young 10 done")
    assert server.scrape().sum("pause_seconds_count") == 5
    server.tracer.stop()
    assert [push.pauses for push in receiver.await_count(2)] == [0, 5]


def test_a_lost_last_push_fails_gcbpf_but_not_a_job(run):
    receiver = Receiver(run, {"status": 503, "retryInSeconds": 1000}, {"hangs": True})
    for ms in (900000, 200):
        assert "did not reach" in job(run, "--otlp", receiver.url, env=variables(TIMEOUT=ms)).err
    target, server = served(run, receiver.url, variables(TIMEOUT=0))
    target.ask("pause young 10")
    server.tracer.send_signal(signal.SIGINT)
    receiver.await_push(lambda push: push.pauses == 1)
    assert "last push did not" in server.tracer.stop(1).err


@pytest.mark.timed
def test_a_signal_that_comes_twice_does_not_cost_the_last_push(run):
    receiver = Receiver(run, {"delayMs": 100})
    _, server = served(run, receiver.url, variables())
    server.tracer.send_signal(signal.SIGTERM)
    receiver.await_count(1)
    assert "did not reach" not in server.tracer.stop().err


def test_an_endless_or_strange_answer_is_given_up(run):
    receiver = Receiver(
        run, {"raw": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "floods": True},
        {"raw": "SSH-2.0\r\n\r\n"})
    assert "answer is over 4" in job(run, "--otlp", receiver.url).err
    assert "not HTTP" in job(run, "--otlp", receiver.url).err


def test_https_checks_the_certificate_and_the_name(run, keys):
    receiver, url = secure_receiver(run, keys)
    trusting = variables(CERTIFICATE=keys / "localhost.crt")
    assert "not trusted: self-signed" in job(run, "--otlp", url).err
    assert "not trusted: IP address mismatch" in job(run, "--otlp", receiver.url, env=trusting).err
    other = Receiver(run, tls={"key": keys / "other.key", "cert": keys / "other.crt"})
    assert "not trusted: hostname mismatch" in job(
        run, "--otlp", f"https://localhost:{other.port}",
        env=variables(CERTIFICATE=keys / "other.crt")).err
    assert receiver.pushes == other.pushes == []
    job(run, "--otlp", url, env=trusting)
    job(run, "--otlp", url, env=variables({"SSL_CERT_FILE": str(keys / "localhost.crt")}))
    assert [(push.pauses, push.serverName)
            for push in receiver.await_count(2)] == [(3, "localhost")] * 2


def test_a_client_certificate(run, keys):
    receiver, url = secure_receiver(run, keys, ca=keys / "client.crt")
    env = variables(CERTIFICATE=keys / "localhost.crt", CLIENT_CERTIFICATE=keys / "client.crt",
                    CLIENT_KEY=keys / "client.key")
    job(run, "--otlp", url, env=env)
    assert receiver.await_count(1)[0].pauses == 3
    env["OTEL_EXPORTER_OTLP_CLIENT_KEY"] = str(keys / "other.key")
    assert "other.key for TLS" in job(run, "--otlp", url, env=env, status=1).err


def test_openssl_is_loaded_only_for_https(run, closed_port):
    for scheme in ("http", "https"):
        _, server = served(run, f"{scheme}://127.0.0.1:{closed_port}", variables())
        maps = Path(f"/proc/{server.tracer.pid}/maps").read_text()
        assert ("libcrypto" in maps) == (scheme == "https")


@pytest.mark.wide
def test_the_static_build_pushes_over_https_from_an_empty_root(run, keys):
    receiver, url = secure_receiver(run, keys)
    make("static")
    shell("""mkdir -p etc/pki/tls/certs proc sys; cp "$1" gcbpf; echo 127.0.0.1 localhost >etc/hosts
        cp "$2" etc/pki/tls/certs/ca-bundle.crt""", GCBPF.with_name("gcbpf-static"),
          keys / "localhost.crt", cwd=run.folder)
    target = run.target(c_program("script.c"))
    shell("""unshare -m sh -ec 'mount --rbind /proc proc; mount --rbind /sys sys
        exec env -u SSL_CERT_FILE -u SSL_CERT_DIR \\
            chroot . /gcbpf serve --listen 0 -d 0.1 "$@"' sh -p "$1" --otlp "$2" """,
          target.pid, url, cwd=run.folder)
    assert len(receiver.await_count(1)[0].select("pause_seconds")) == 1


@pytest.mark.wide
@pytest.mark.parametrize("answer", [{"hangs": True}, {"status": 500}, {}])
def test_memory_and_descriptors_stay_level(run, keys, answer):
    receiver = Receiver(run, answer, tls={"key": keys / "localhost.key",
                                          "cert": keys / "localhost.crt"})
    _, server = served(run, f"https://localhost:{receiver.port}",
                       variables(OFTEN, TIMEOUT=300, CERTIFICATE=keys / "localhost.crt"))
    receiver.await_count(2)
    before = settled_use(server)
    time.sleep(10)
    after = settled_use(server)
    assert after.megabytes < before.megabytes + 0.5
    assert after.descriptors <= before.descriptors + 4  # those of a request that is under way


@pytest.mark.wide
def test_many_services_go_in_several_requests(run):
    receiver = Receiver(run)
    program = shutil.copy(c_program("script.c"), run.folder / "worker")
    server = Server(run, "--exe", program, "--otlp", receiver.url,
                    env=variables({"OTEL_RESOURCE_ATTRIBUTES": "ballast=" + "x" * 100_000}))
    names = {f"service{number}" for number in range(50)}
    for name in names:
        target = run.target(program, env={"OTEL_SERVICE_NAME": name})
        target.ask("pause young 1")
    wait_for(lambda: server.scrape().sum("services") == len(names), "every service")
    server.tracer.stop()
    receiver.await_push(lambda push: push.select("build_info"))
    assert len(receiver.pushes) > 1 and all(push.bytes < 4 << 20 for push in receiver.pushes)
    assert sorted(point["resource"]["service.name"] for push in receiver.pushes
                  for point in push.select("pause_seconds")) == sorted(names)
