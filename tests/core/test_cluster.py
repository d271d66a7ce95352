"""On a real Dask scheduler with two worker processes, all on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client
from helpers import SMALL, csv_rows, waves

import sortal
from sortal import SortalError
from sortal.core import cluster as executor
from sortal.core.features.extractor import Extractor

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def scheduler(tmp_path):
    """A client of a scheduler without workers, what starts a worker, and the processes."""

    def start(module, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *arguments, *LOOPBACK]
        processes.append(
            subprocess.Popen(
                [*command, "--scheduler-file", file], stderr=subprocess.DEVNULL, cwd=tmp_path
            )
        )

    def start_worker(threads):
        start("dask_worker", "--nthreads", str(threads), "--no-nanny")

    processes, file = [], tmp_path / "scheduler.json"
    try:
        start("dask_scheduler", "--port", "0")
        with Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            yield client, start_worker, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(scheduler):
    """The scheduler's address, and the workers' processes."""
    client, start_worker, processes = scheduler
    for _ in range(2):
        start_worker(1)
    client.wait_for_workers(2, timeout=60)
    return client.scheduler.address, processes


@pytest.mark.slow
def test_workers_that_arrive_late_are_all_used(scheduler, tmp_path):
    def meet(number):
        """Counts the jobs that have begun, once eight have or it is tired of waiting."""
        (tmp_path / f"{number}.begun").touch()
        deadline = time.monotonic() + 20
        while len(list(tmp_path.glob("*.begun"))) < 8 and time.monotonic() < deadline:
            time.sleep(0.05)
        return len(list(tmp_path.glob("*.begun")))

    def calls():
        for number in range(8):
            yield meet, number
            if number == 0:
                start_worker(8)

    client, start_worker, _ = scheduler
    with executor.on_cluster(client.scheduler.address):
        assert list(executor.spread_calls(calls())) == [8] * 8


def kill_a_worker_after(monkeypatch, processes, results):
    take, taken = executor._result, []

    def counting(future):
        taken.append(future)
        if len(taken) == results:
            processes[-1].kill()
        return take(future)

    monkeypatch.setattr(executor, "_result", counting)
    return taken


def test_features_and_answers_equal_the_local_ones_though_a_worker_dies(
    cluster, run, photos, cli, tmp_path, monkeypatch
):
    address, processes = cluster
    archive = shutil.make_archive(tmp_path / "photos", "zip", photos)
    expected = cli("predict", run.folder, photos, archive, photos / "none.png")[1]
    monkeypatch.setenv("SORTAL_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(Extractor, "__call__", None)  # Nothing may be computed in this process.
    monkeypatch.setattr("sortal.core.model.model.run_examples", None)
    remote = sortal.train(archive, out=tmp_path / "run", settings=SMALL, cluster=address)
    assert remote.model.path.read_bytes() == run.model.path.read_bytes()

    taken = kill_a_worker_after(monkeypatch, processes, 2)
    assert (
        cli("predict", run.folder, photos, archive, photos / "none.png", "--cluster", address)[1]
        == expected
    )
    assert len(taken) > 2


def test_trials_equal_the_local_ones_and_every_socket_is_on_loopback(
    cluster, tmp_path, monkeypatch
):
    address, processes = cluster
    with executor.on_cluster(address):
        sockets = (
            psutil.Process(pid).net_connections()
            for pid in [os.getpid(), *(one.pid for one in processes)]
        )
        listening = [one.laddr.ip for own in sockets for one in own if one.status == "LISTEN"]
    assert len(listening) >= 6
    assert set(listening) == {"127.0.0.1"}

    signals, labels = waves(80, 30)
    noisy = (
        signals
        + 2 * signals[::-1] * (labels == labels[::-1])[:, None]
        + 1.5 * waves(81, 30)[0][1:, ::-1]
    )
    methods = [f"kernels:features={n}" for n in (84, 168, 420)]
    sortal.compare(noisy, labels, methods=methods, out=tmp_path / "local")
    taken = kill_a_worker_after(monkeypatch, processes, 3)
    sortal.compare(noisy, labels, methods=methods, out=tmp_path / "remote", cluster=address)
    assert len(taken) == len(list(tmp_path.glob("remote/trials/*"))) == 15
    assert csv_rows(tmp_path / "remote/predictions.csv") == csv_rows(
        tmp_path / "local/predictions.csv"
    )


def test_no_scheduler_gives_one_message(run, photos, monkeypatch):
    monkeypatch.setattr(executor, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        with pytest.raises(SortalError, match="Cannot reach"):
            sortal.predict(run.model, photos, cluster=f"tcp://127.0.0.1:{own.getsockname()[1]}")
