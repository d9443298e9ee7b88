#!/usr/bin/env python3
"""Run `tare fit` between network namespaces, lose a process, a machine or a link, and resume.

Usage: lost_process.py TARE [--processes 3] [--rows N] [--iterations N]

Each process gets a namespace and a host name of its own, so all its messages cross TCP. The
namespaces are joined only to each other, and are removed at the end. Needs root, `ip`, `unshare`
and Open MPI, and exits with 77 without them.
"""

import argparse
import filecmp
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scale import write_log

SKIPPED = 77
PATIENCE = 60  # Seconds for the others to stop.
# Stands in for ssh. Open MPI passes it a host, and then shell text.
AGENT = """#!/bin/sh
host=$1; shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def ip(words: str) -> str:
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout


def processes_in(space: str) -> dict[int, str]:
    names = {}
    for pid in ip(f"netns pids {space}").split():
        with suppress(OSError):
            names[int(pid)] = Path(f"/proc/{pid}/comm").read_text().strip()
    return names


def kill(space: str, name: str | None = None) -> None:
    for pid, found in processes_in(space).items():
        if name in (None, found):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@contextmanager
def namespace(name: str) -> Iterator[str]:
    ip(f"netns add {name}")
    try:
        ip(f"-n {name} link set lo up")
        yield name
    finally:
        kill(name)
        ip(f"netns delete {name}")


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {otherwise}")


class Cluster:
    """Machines around a bridge, which is in the namespace of mpirun."""

    def __init__(self, stack: ExitStack, count: int) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.hub = stack.enter_context(namespace(f"tare{os.getpid()}hub"))
        self.hosts = [
            stack.enter_context(namespace(f"tare{os.getpid()}n{i}")) for i in range(count)
        ]
        ip(f"-n {self.hub} link add wire type bridge")
        ip(f"-n {self.hub} address add 10.0.0.254/24 dev wire")
        ip(f"-n {self.hub} link set wire up")
        for i, host in enumerate(self.hosts):
            ip(f"-n {self.hub} link add port{i} type veth peer name wire netns {host}")
            ip(f"-n {self.hub} link set port{i} master wire up")
            ip(f"-n {host} address add 10.0.0.{i + 1}/24 dev wire")
            ip(f"-n {host} link set wire up")
        (self.folder / "agent").write_text(AGENT)
        (self.folder / "agent").chmod(0o700)

    def start(self, command: list[str]) -> subprocess.Popen[str]:
        words = ["ip", "netns", "exec", self.hub, "mpirun", "--allow-run-as-root"]
        words += ["--host", ",".join(self.hosts), "--bind-to", "none"]
        for key, value in {
            "plm_rsh_agent": self.folder / "agent",
            "plm_rsh_no_tree_spawn": 1,
            "if_base_do_not_resolve": 1,
            "orte_tmpdir_base": self.folder,
            "pml": "ob1",
            "btl": "self,tcp",
            "mpi_yield_when_idle": 1,
            # By default a silent machine is given up after 8 minutes.
            "oob_tcp_keepalive_time": 2,
            "oob_tcp_keepalive_intvl": 1,
            "oob_tcp_keepalive_probes": 3,
        }.items():
            words += ["--mca", key, str(value)]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            words + command, cwd=self.folder, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, command: list[str]) -> str:
        job = self.start(command)
        out, errors = job.communicate()
        expect(job.returncode == 0, errors)
        return out

    def bytes_sent(self) -> list[int]:
        links = [json.loads(ip(f"-n {host} -json -s link show wire"))[0] for host in self.hosts]
        return [link["stats64"]["tx"]["bytes"] for link in links]


def lose(cluster: Cluster, fit: list[str], what: str, process: int) -> None:
    folder, victim = cluster.folder, cluster.hosts[process]
    for name in ("checkpoint", "resumed.tare"):
        (folder / name).unlink(missing_ok=True)
    before = {path.name for path in folder.iterdir()}
    command = [
        *fit,
        "--checkpoint",
        "checkpoint",
        "--checkpoint-every",
        "1",
        "-o",
        "resumed.tare",
    ]
    job = cluster.start(command)
    while not (folder / "checkpoint").exists() and job.poll() is None:
        time.sleep(0.01)
    if what == "link":
        ip(f"-n {cluster.hub} link set port{process} down")
    else:
        kill(victim, Path(fit[0]).name if what == "process" else None)
    start = time.perf_counter()
    errors = job.communicate(timeout=PATIENCE)[1]
    while any(processes_in(host) for host in cluster.hosts):
        expect(time.perf_counter() - start < PATIENCE, "a process is still running")
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    expect(job.returncode != 0, "the fit ended before the loss; raise --iterations")
    expect(victim in errors, f"the error does not name {victim}:\n{errors}")
    left = {path.name for path in folder.iterdir() if path.is_file()} - before
    expect(left == {"checkpoint"}, f"the job left {left}")

    ip(f"-n {cluster.hub} link set port{process} up")
    resumed = json.loads(cluster.run(command))["resumed_after"]
    expect(resumed > 0, "the fit started again")
    same = filecmp.cmp(folder / "resumed.tare", folder / "unbroken.tare", shallow=False)
    expect(same, "the resumed model differs")
    print(
        f"lost {what} {process}: all stopped in {seconds:.1f} s "
        f"with status {job.returncode}, and resumed after sweep {resumed} to the same file"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path)
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--iterations", type=int, default=200)
    args = parser.parse_args()
    if os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "mpirun"))):
        print("skipped: this needs root, ip, unshare and mpirun")
        sys.exit(SKIPPED)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    with ExitStack() as stack:
        try:
            cluster = Cluster(stack, args.processes)
        except subprocess.CalledProcessError as error:
            print(f"skipped: {' '.join(error.cmd)}: {error.stderr.strip()}")
            sys.exit(SKIPPED)
        write_log(cluster.folder / "log.csv", args.rows, args.rows // 50, 1000)
        fit = [
            str(args.tare.resolve()),
            "fit",
            "mf",
            "log.csv",
            "--rank",
            "16",
            "--solver",
            "cg",
        ]
        fit += ["--l2", "5", "--iterations", str(args.iterations), "--device", "cpu"]
        fit += ["--threads", "1", "--quiet", "--json"]

        reported = json.loads(cluster.run([*fit, "-o", "unbroken.tare"]))["bytes_sent"]
        for process, (own, counted) in enumerate(zip(reported, cluster.bytes_sent(), strict=True)):
            print(f"process {process} reports {own:,} bytes sent, and its link counts {counted:,}")
            expect(0 < own <= counted, "more was reported than was sent")
        lose(cluster, fit, "process", 0)
        for what in ("process", "machine", "link"):
            lose(cluster, fit, what, args.processes - 1)


if __name__ == "__main__":
    main()
