"""Programs that would notice being stopped or signalled. The argument names one."""
import ctypes
import os
import select
import signal
import sys
import threading
import time


def stops():
    """Counts how often its children stop."""
    seen = 0
    for _ in range(20):
        child = os.fork() or os.execv("/bin/true", ["true"])
        while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
            seen += 1
    print(seen, "stops")


def load_libraries():
    for name in ("libresolv.so.2", "libutil.so.1", "libanl.so.1"):
        ctypes.CDLL(name)


def epoll():
    """Waits on one thread while a child of its loads libraries on another."""
    def wait():
        results.append(ctypes.CDLL(None).epoll_wait(idle.fileno(), event, 1, 300))

    idle, event, results = select.epoll(), ctypes.create_string_buffer(16), []
    if os.fork():
        os.wait()
    waiter = threading.Thread(target=wait)
    waiter.start()
    time.sleep(0.05)
    load_libraries()
    waiter.join()
    print(results, flush=True)


def own_stop():
    """Stops a new child, and sees whether it stays stopped."""
    child = os.fork() or os.execv("/bin/sleep", ["sleep", "50"])
    os.kill(child, signal.SIGSTOP)
    os.waitpid(child, os.WUNTRACED)
    time.sleep(0.3)
    print(os.waitpid(child, os.WCONTINUED | os.WNOHANG))
    os.kill(child, signal.SIGKILL)


def continued():
    """Is a shell with a trap for SIGCONT, whose subshell starts a program."""
    os.execlp("sh", "sh", "-c", 'trap "echo continued" CONT; (/bin/true); /bin/true; echo end')


def signals():
    """Prints the number of each signal that it gets, until its stdin ends."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(writer)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, lambda *_: None)
    print("ready", os.getpid(), sep="\n", flush=True)
    while sys.stdin not in select.select([reader, sys.stdin], [], [])[0]:
        print(*os.read(reader, 64), sep="\n", flush=True)


globals()[sys.argv[1]]()
