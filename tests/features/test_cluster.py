import os
import signal
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from polypath import cluster
from polypath.features.batch import embed
from polypath.features.reading import read_features
from tests.features.tiny import tiny_slide


def test_a_node_has_one_worker_a_gpu_or_a_group_of_cores():
    assert cluster._shares({"CPU": 64, "GPU": 4}) == [{"num_cpus": 16, "num_gpus": 1}] * 4
    assert cluster._shares({"CPU": 20}) == [{"num_cpus": 6, "num_gpus": 0}] * 3
    assert cluster._shares({}) == []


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
    monkeypatch.chdir(tmp_path)
    on_ray = embed("slides", "ray", encoder=encoder, ray="local")
    plain = embed("slides", "plain", encoder=encoder)
    assert killed.exists()
    assert on_ray.files.keys() == plain.files.keys()
    for source, file in plain.files.items():
        assert on_ray.files[source] == Path("ray", file.name).absolute()
        assert read_features(on_ray.files[source]).vectors.tolist() == read_features(file).vectors.tolist()
