"""Runtimes built against musl from Debian's sources. As on Alpine, each is a stripped library."""
import os
import subprocess

from support.debian import cached, source

BUILD = """
    {prepare}
    ./configure -q CC=musl-gcc CFLAGS="-O2 -g0" LDFLAGS="-Wl,-rpath,$0/lib" --prefix="$0" \
        --enable-shared {options}
    make -s -j$(nproc)
    {install}
    strip ../lib/lib*.so.*
"""


def built(package, options, install, prepare=""):
    """`install` puts the files in the parent of the source, which then gets the prefix's name."""
    def fill(folder):
        with source(package, folder) as tree:
            script = BUILD.format(prepare=prepare, options=options, install=install)
            subprocess.run(["sh", "-ec", script, folder.with_suffix("")], cwd=tree, check=True,
                           env={"PATH": "/usr/bin:/bin", "PKG_CONFIG_LIBDIR": os.devnull})
    return cached(f"musl-{package}", fill)


def python():
    # musl-gcc names glibc's folders. configure wants that name, and setup.py must not use them.
    return built("python3.11", "--build=x86_64-linux-gnu --without-ensurepip "
                 "--disable-test-modules --without-static-libpython",
                 'make -s DESTDIR="$PWD/staged" bininstall libinstall sharedinstall; '
                 'cp -a "staged/$0/." ..', "sed -i '/self.add_multiarch_paths()/d' setup.py")


def ruby():
    # Its own installer needs most of its extensions.
    return built("ruby3.1", "--disable-install-doc --disable-rubygems --without-baseruby "
                 "--with-ext=json,json/generator,json/parser,monitor",
                 "mkdir -p ../bin ../lib/ruby/3.1.0; cp ruby ../bin; cp -a libruby.so* ../lib; "
                 "cp -rL lib/. .ext/common/. .ext/*-linux* ../lib/ruby/3.1.0")
