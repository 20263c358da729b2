"""Packages from npm, installed under CACHE when first asked for."""
import shutil
import subprocess

from support.debian import cached
from support.paths import ROOT


def installed(package):
    """The node_modules folder that has `package`, such as "speedscope@1.0.0"."""
    def fill(folder):
        if not shutil.which("npm"):
            subprocess.run([ROOT / "scripts/install-packages", ROOT / "scripts/packages/npm.txt"],
                           check=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix",
                        folder, package], check=True)
    return cached(f"npm-{package.replace('/', '-')}", fill) / "node_modules"
