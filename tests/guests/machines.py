"""QEMU guests with Debian's kernels, under software emulation."""
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from support.debian import MIRROR, cached, private_apt
from support.paths import GCBPF, ROOT

MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p overlay crc32c_generic ext4 fuse".split()
ARM64_PACKAGES = """bash bpftool busybox-static coreutils dash gcc libc6-dev linux-image-arm64
    nodejs openjdk-17-jre-headless procps python3 python3-pytest ruby util-linux""".split()
# Tools of the build, which run on the host.
HOST_TOOLS = {"bpftool", "clang", "gcc", "pkgconf", "protobuf-c-compiler"}


def output(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def cached_with_modules(name, unpack):
    def fill(folder):
        unpack(folder)
        (release,) = (path.name for path in (folder / "lib/modules").iterdir())
        output("/sbin/depmod", "-b", folder, release)
    return cached(name, fill)


def apt_options(series, folder):
    """Linux 5.10 is Debian 11's, so apt gets lists of its own for that."""
    return ["-oAPT::Sandbox::User=root",
            *(private_apt(folder, f"deb {MIRROR} bullseye main") if series == "5.10" else [])]


def debian_kernel(series):
    def unpack(folder):
        options = apt_options(series, folder)
        output("apt-get", "-qq", *options, "update")
        names = re.findall(rf"^linux-image-{re.escape(series)}\.[\d.+-]+(?:deb12)?-amd64(?= )",
                           output("apt-cache", *options, "search", "^linux-image-"), re.M)
        newest = max(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
        output("apt-get", "-qq", *options, "download", newest, cwd=folder)
        (package,) = folder.glob("*.deb")
        output("dpkg-deb", "-x", package, folder)
        package.unlink()
    return cached_with_modules(f"linux-{series}", unpack)


def arm64_root():
    """Debian for arm64, unpacked and not configured. It is the cross build's sysroot too."""
    def unpack(folder):
        libraries = set((ROOT / "scripts/packages/build.txt").read_text().split()) - HOST_TOOLS
        output("mmdebstrap", "--quiet", "--variant=extract", "--architectures=arm64",
               "--include", ",".join([*ARM64_PACKAGES, *libraries]), "bookworm", folder)
        for link in (folder / "usr/lib/aarch64-linux-gnu").glob("*.so"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(folder / target.relative_to("/"), link.parent))
    return cached_with_modules("debian-arm64", unpack)


def cross_build():
    root, build = arm64_root(), ROOT / "build/arm64"
    output("make", "-j2", "-C", ROOT, f"BUILD={build.relative_to(ROOT)}",
           f"CC=aarch64-linux-gnu-gcc --sysroot={root}",
           f"KERNEL_HEADERS={root}/usr/include/aarch64-linux-gnu",
           env={"PATH": os.environ["PATH"], "PKG_CONFIG_SYSROOT_DIR": str(root),
                "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig:"
                                     f"{root}/usr/share/pkgconfig"})
    return build / "gcbpf"


def make_initramfs(folder, kernel, root, job):
    tree = folder / "initramfs"
    for name in ("bin", "modules"):
        (tree / name).mkdir(parents=True)
    shutil.copy(root / "bin/busybox", tree / "bin")
    shutil.copy(Path(__file__).with_name("init"), tree)
    (release,) = (path.name for path in (kernel / "lib/modules").iterdir())
    needed = output("/sbin/modprobe", "-d", kernel, "-S", release, "--show-depends", "-a", *MODULES)
    with (tree / "modules/order").open("w") as order:
        for module in dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.M)):
            print(Path(shutil.copy(module, tree / "modules")).name, file=order)
    (tree / "project-path").write_text(str(ROOT))
    (tree / "job").write_text(job)
    output("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs.cpio", cwd=tree)
    return folder / "initramfs.cpio"


def run_tests(folder, machine, *pytest_arguments, cgroups=2, options=()):
    """Runs pytest in a guest, and returns its console. `machine` is a kernel series, or "arm64"."""
    if machine == "arm64":
        kernel = root = arm64_root()
        gcbpf, console = cross_build(), "ttyAMA0"
        qemu = ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"]
    else:
        kernel, root, gcbpf, console = debian_kernel(machine), Path("/"), GCBPF, "ttyS0"
        qemu = ["qemu-system-x86_64", "-cpu", "Nehalem"]
    job = (f"cd {shlex.quote(str(ROOT))}\n"
           "export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp LANG=C.UTF-8 CI=true\n"
           f"export GCBPF={shlex.quote(str(gcbpf))}\n"
           "export GCBPF_TEST_PATIENCE=200 GCBPF_TEST_EMULATED=1\n"
           + ("export GCBPF_TEST_BUILT=/tmp/programs\n" if machine == "arm64" else "")
           + shlex.join(["/usr/bin/python3", "-m", "pytest", "-q", "--color=no", "--tb=short",
                         "--durations=10", *pytest_arguments]) + " </dev/null\n")
    for disk, size in (("disk", "1G"), ("swap", "256M")):
        output("truncate", "-s", size, folder / disk)
        qemu += ["-drive", f"file={folder / disk},format=raw,if=virtio"]
    output("/sbin/mkfs.ext4", "-q", folder / "disk")
    for tag, path in (("root", root), ("project", ROOT)):
        qemu += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,"
                            "multidevs=remap"]
    # With two emulated CPUs, a kernel that patches its own code now and then hangs.
    qemu += ["-accel", "tcg", "-smp", "1", "-m", "3G", "-nographic", "-no-reboot", "-nic", "none",
             "-kernel", *(kernel / "boot").glob("vmlinuz-*"),
             "-initrd", make_initramfs(folder, kernel, root, job),
             "-append", f"console={console} quiet panic=-1 mitigations=off cgroups={cgroups} "
                        "no_timer_check rcupdate.rcu_expedited=1"]
    with (folder / "console").open("w") as log:
        subprocess.run([*qemu, *options], stdin=subprocess.DEVNULL, stdout=log, timeout=1800,
                       check=True)
    return (folder / "console").read_text(errors="replace")
