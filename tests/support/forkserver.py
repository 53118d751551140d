"""Runs the command in forks of a Python that has done its imports, which cost a second each time.

A fork is a real process, with its own arguments, environment, directory, network, stdio and status.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

# Read as Python starts or as a library is imported, so a fork would not heed a change.
_READ_EARLY = ("PYTHON", "LANG", "LC_", "TZ", "SSL_", "OPENSSL_", "AIOHTTP_")
_IMPORTED_ON_FIRST_USE = ("kubernetes.aio.client.api_client", "kubernetes.utils.quantity")
_MAX_REQUEST_BYTES = 2**20


def _read_early(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_EARLY)}


def _network():
    """This thread's namespace. Without /proc there is only one."""
    with contextlib.suppress(FileNotFoundError):
        return os.readlink("/proc/thread-self/ns/net")


class ForkServer:
    """Starts a server for each network namespace, on first use."""

    def __init__(self, env):
        self._env = env
        self._servers = {}

    def suits(self, env):
        return _read_early(env) == _read_early(self._env)

    def run(self, command, arguments, env, timeout, input="", cwd="."):  # noqa: A002
        """As subprocess.run does with capture_output and text."""
        request = {"arguments": arguments, "env": env, "cwd": os.path.abspath(cwd)}
        (stdin, feed), (out, stdout), (err, stderr), (news, report) = (os.pipe() for _ in range(4))
        theirs = stdin, stdout, stderr, report
        socket.send_fds(self._connection(), [json.dumps(request).encode()], theirs)
        for descriptor in theirs:
            os.close(descriptor)
        with open(news) as lines, ThreadPoolExecutor(4) as pool:
            pool.submit(_write, feed, input)
            outputs = [pool.submit(_read, descriptor) for descriptor in (out, err)]
            pid = lines.readline()
            assert pid, "the fork server has ended"
            try:
                status = int(pool.submit(lines.readline).result(timeout))
            except BaseException:
                os.kill(int(pid), signal.SIGKILL)
                raise
        texts = (output.result() for output in outputs)
        return subprocess.CompletedProcess([*command, *arguments], status, *texts)

    def close(self):
        for connection, process in self._servers.values():
            connection.close()
            process.communicate()

    def _connection(self):
        if (network := _network()) not in self._servers:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                # Python sets its streams up once, for pipes as the forks will have them.
                pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
                command = [sys.executable, "-P", __file__, str(theirs.fileno())]
                process = subprocess.Popen(
                    command, env=self._env, pass_fds=[theirs.fileno()], **pipes
                )
            assert ours.recv(1), process.communicate()[1].decode()
            self._servers[network] = ours, process
        return self._servers[network][0]


def _write(descriptor, text):
    with contextlib.suppress(BrokenPipeError), open(descriptor, "w") as pipe:
        pipe.write(text)


def _read(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()


def _import_every_command():
    from throttlewatch.cli.main import cli

    for name in cli.list_commands(None):
        cli.get_command(None, name)
    for name in _IMPORTED_ON_FIRST_USE:
        importlib.import_module(name)
    gc.freeze()  # or each fork would copy every page as it collects


def _serve(connection):
    """Returns only in a fork, with its request."""
    connection.send(b".")
    while True:
        request, descriptors, _, _ = socket.recv_fds(connection, _MAX_REQUEST_BYTES, 4)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG if request else 0)[0]:
                pass
        if not request:
            sys.exit()
        if not os.fork():
            connection.close()
            _fork_and_report(*descriptors)
            return json.loads(request)
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_and_report(stdin, stdout, stderr, report):
    """The parent stays to report the child's id and status, so that commands can run at once."""
    if pid := os.fork():
        try:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)
            os.write(report, b"%d\n" % pid)
            os.write(report, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    for number, descriptor in enumerate((stdin, stdout, stderr)):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.close(report)


def _main():
    _import_every_command()
    request = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv[1:] = request["arguments"]
    runpy.run_module("throttlewatch", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
