"""Programs that would notice being stopped or signalled. The argument names one."""
import os
import select
import signal
import sys
import time


def stops():
    """Counts how often its children stop."""
    seen = 0
    for _ in range(20):
        child = os.fork() or os.execv("/bin/true", ["true"])
        while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
            seen += 1
    print(seen, "stops")


def own_stop():
    """Stops new children, and sees whether they stay stopped."""
    children = []
    for _ in range(20):
        children.append(os.fork() or signal.pause())
        os.kill(children[-1], signal.SIGSTOP)
    os.waitpid(children[0], os.WUNTRACED)
    time.sleep(0.3)
    for child in children:
        print(os.waitpid(child, os.WCONTINUED | os.WNOHANG))
        os.kill(child, signal.SIGKILL)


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
