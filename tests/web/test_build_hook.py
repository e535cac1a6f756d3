import functools
import http.server
import shutil
import threading
from importlib.resources import files

import pytest

import hatch_build


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project whose user has no npm settings."""
    for name in ("npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_userconfig"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "user.npmrc"))
    monkeypatch.setenv("NPM_CONFIG_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_the_installed_script_is_the_pinned_one():
    script = files("polypath.web") / "static/openseadragon/openseadragon.min.js"
    assert script.read_bytes().startswith(f"//! openseadragon {hatch_build.VERSION}\n".encode())


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_missing_or_altered_archive_stops_the_build(project, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{mirror.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(RuntimeError, match="npm pack"):
            hatch_build.fetch(project)
        (project / hatch_build.ARCHIVE).write_bytes(b"altered")
        with pytest.raises(RuntimeError, match="checksum"):
            hatch_build.unpack(hatch_build.fetch(project), project / "out")
        mirror.shutdown()
    assert not (project / "out").exists()
