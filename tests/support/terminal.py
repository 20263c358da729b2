"""A real terminal, by way of a private tmux server."""
import shlex
import subprocess

from support.processes import wait_for


class Terminal:
    def __init__(self, run, *command, columns=80, rows=30):
        self.socket = run.folder / "tmux"
        line = f"trap : INT; {shlex.join(map(str, command))}; echo status $?; sleep 60"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", rows, "sh", "-c",
                  line)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-u", "-S", self.socket, *map(str, arguments)], check=True,
                              capture_output=True, text=True).stdout

    def text(self, colours=False, history=False):
        return self.tmux("capture-pane", "-p", *["-e"] * colours, *["-S", "-"] * history)

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def await_text(self, text):
        wait_for(lambda: text in self.text(), f"the terminal to show {text}")
