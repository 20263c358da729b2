"""`make install`, `make static` and `make deb`, each used from outside the checkout."""
import shutil

from support.packaging import PACKAGER, assert_traced, deb, make, shell, trace_python
from support.paths import GCBPF


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_install_within_destdir_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}")
    assert files(stage) == {"etc/default/gcbpf"} | {f"usr/local/{name}" for name in (
        "bin/gcbpf", "include/gcbpf.h", "lib/systemd/system/gcbpf.service",
        "share/man/man1/gcbpf.1", "share/pkgconfig/gcbpf.pc",
        "share/bash-completion/completions/gcbpf",
        "share/zsh/site-functions/_gcbpf", "share/gcbpf/rules.yml", "share/gcbpf/dashboard.json")}
    unit = (stage / "usr/local/lib/systemd/system/gcbpf.service").read_text()
    assert "ExecStart=/usr/local/bin/gcbpf serve --all --hooks /etc/gcbpf/hooks.d" in unit
    assert (stage / "etc/gcbpf/hooks.d").is_dir()

    (stage / "etc/default/gcbpf").write_text("mine")
    make("install", f"DESTDIR={stage}")
    make("uninstall", f"DESTDIR={stage}")
    assert files(stage) == {"etc/default/gcbpf"}
    assert (stage / "etc/default/gcbpf").read_text() == "mine"


def test_a_collector_builds_with_pkg_config_and_is_traced(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    (tmp_path / "tiny.c").write_text(
        '#include <gcbpf.h>\nint main(void) { GCBPF_GC_BEGIN("tiny", "test"); GCBPF_GC_END(); }')
    output = shell("gcc tiny.c $(PKG_CONFIG_PATH=share/pkgconfig pkg-config --cflags gcbpf);"
                   "bin/gcbpf log -- ./a.out", cwd=tmp_path)
    assert "tiny (test)" in output
    assert f"{tmp_path}/etc/gcbpf/hooks.d" in (tmp_path / "share/man/man1/gcbpf.1").read_text()


def test_the_static_build_is_one_file(tmp_path):
    make("static")
    copy = shutil.copy(GCBPF.with_name("gcbpf-static"), tmp_path / "gcbpf")
    headers = shell('readelf -ld "$1"', copy)
    assert "INTERP" not in headers and "NEEDED" not in headers
    assert shell("unshare --root . /gcbpf --version", cwd=tmp_path) == shell('"$1" -V', GCBPF)
    assert_traced(shell(f"SUDO_UID=65534 SUDO_GID=65534 {trace_python(copy)}", cwd="/"))


def test_the_deb_is_clean_and_traces(tmp_path):
    assert shell('lintian --allow-root --pedantic --fail-on error,warning "$1"', deb()) == ""
    assert shell('dpkg-deb -f "$1" Maintainer', deb()).strip() == PACKAGER
    shell('dpkg-deb -x "$1" .', deb(), cwd=tmp_path)
    assert_traced(shell(trace_python("usr/bin/gcbpf"), cwd=tmp_path))
    assert {"lib/systemd/system/gcbpf.service", "usr/share/zsh/vendor-completions/_gcbpf",
            "usr/include/gcbpf.h", "usr/share/man/man1/gcbpf.1.gz"} <= files(tmp_path)
