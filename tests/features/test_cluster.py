import os
import signal
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from polypath import cluster, hardware
from polypath.errors import ModelError, PolyPathError
from polypath.features.batch import embed
from polypath.features.reading import read_features
from tests.features.tiny import tiny_slide


def test_a_node_has_one_worker_a_gpu_or_a_group_of_cores():
    assert cluster._shares({"CPU": 64, "GPU": 4}) == [{"num_cpus": 16, "num_gpus": 1}] * 4
    assert cluster._shares({"CPU": 20}) == [{"num_cpus": 6, "num_gpus": 0}] * 3
    assert cluster._shares({}) == []


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    monkeypatch.setenv("POLYPATH_CORES", "8")


def test_each_gpu_that_was_allowed_gets_one_worker_and_its_share_of_the_cores(two_gpus):
    def make_worker():
        own = os.environ["CUDA_VISIBLE_DEVICES"], hardware.cores(), os.urandom(8)
        return lambda batch: [(job, own) for job in batch]

    jobs, workers = zip(*cluster.run_on_gpus(make_worker, range(50)), strict=True)
    assert sorted(jobs) == list(range(50))
    assert sorted(worker[:2] for worker in set(workers)) == [("3", 4), ("5", 4)]


def test_a_gpu_worker_that_fails_or_dies_ends_the_run_with_a_reason(two_gpus):
    def no_model():
        raise ModelError("there is no model")

    with pytest.raises(ModelError, match="there is no model"):
        list(cluster.run_on_gpus(no_model, range(4)))
    with pytest.raises(PolyPathError, match="process died"):
        list(cluster.run_on_gpus(lambda: os._exit(1), range(4)))


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_a_killed_worker_changes_nothing_and_the_cluster_keeps_to_itself(tmp_path, encoder, monkeypatch):
    for seed in range(6):
        tiny_slide(tmp_path / f"slides/{seed}.svs", seed, 1)
    killed, run_on_ray = tmp_path / "killed", cluster.run_on_ray

    def mortal(make_worker):
        worker = make_worker()

        def work(batch):
            outcomes = worker(batch[:1])
            if batch[0].path.stem != "0" and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return outcomes + worker(batch[1:])

        return work

    def watched(address, make_worker, jobs):
        yield next(results := run_on_ray(address, partial(mortal, make_worker), jobs))
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                assert not any(word.endswith("dashboard.py") for word in child.cmdline())
                for connection in child.net_connections():
                    assert connection.laddr.ip.removeprefix("::ffff:") in ("127.0.0.1", "::1"), child.cmdline()
        yield from results

    monkeypatch.setattr(cluster, "run_on_ray", watched)
    shares = cluster._shares
    monkeypatch.setattr(cluster, "_shares", lambda node: 2 * shares(node))  # half find no room, as when a node is lost
    monkeypatch.chdir(tmp_path)
    on_ray = embed("slides", "ray", encoder=encoder, ray="local")
    plain = embed("slides", "plain", encoder=encoder)
    assert killed.exists()
    assert on_ray.files.keys() == plain.files.keys()
    for source, file in plain.files.items():
        assert on_ray.files[source] == Path("ray", file.name).absolute()
        assert read_features(on_ray.files[source]).vectors.tolist() == read_features(file).vectors.tolist()
