"""A real terminal: tmux, on a socket of its own."""

import shlex
import subprocess

from tests.support.daemon import clean_environment
from tests.support.programs import eventually, need


class Terminal:
    def __init__(self, directory, command, columns=120, rows=30, **env):
        self._tmux = [need("tmux"), "-u", "-f", "/dev/null", "-S", directory / "tmux"]
        line = f"{shlex.join(map(str, command))}; echo ended with $?; read _"
        self._start = ["new-session", "-d", "-x", columns, "-y", rows, "bash", "-c", line]
        self._env = clean_environment(
            **{"LC_ALL": "C.UTF-8", "NO_COLOR": "", "COLUMNS": "", "LINES": "", **env}
        )

    def __enter__(self):
        self.tmux(*self._start)
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        command = [str(word) for word in (*self._tmux, *arguments)]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, env=self._env
        ).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def showing(self, text):
        return eventually(lambda: text in (screen := self.screen()) and screen, every=0.2)
