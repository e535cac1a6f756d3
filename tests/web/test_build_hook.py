import functools
import http.server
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
    return tmp_path


def test_the_installed_script_is_the_pinned_one():
    script = files("polypath.web") / "static/openseadragon/openseadragon.min.js"
    assert script.read_bytes().startswith(f"//! openseadragon {hatch_build.VERSION}\n".encode())


def test_the_registry_is_the_one_that_npm_would_use(project, monkeypatch):
    (project / "user.npmrc").write_text(
        '@lab:registry=https://a.example\n; registry=x\nregistry = "https://b.example/"'
    )
    assert hatch_build.registry(project) == "https://b.example"
    (project / ".npmrc").write_text("registry=https://c.example/npm/\n")
    assert hatch_build.registry(project) == "https://c.example/npm"
    monkeypatch.setenv("npm_config_registry", "https://d.example")
    assert hatch_build.registry(project) == "https://d.example"


def test_a_missing_or_altered_archive_stops_the_build(project, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{mirror.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(RuntimeError, match="npm pack"):
            hatch_build.fetch(project)
        (project / "openseadragon/-").mkdir(parents=True)
        (project / "openseadragon/-" / hatch_build.ARCHIVE).write_bytes(b"altered")
        with pytest.raises(RuntimeError, match="checksum"):
            hatch_build.unpack(hatch_build.fetch(project), project / "out")
        mirror.shutdown()
    assert not (project / "out").exists()
