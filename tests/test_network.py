import os

import pytest

from cvebench.errors import CveBenchError
from cvebench.network import network_settings


@pytest.fixture
def pip_conf(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    return tmp_path / "pip.conf"


def test_the_settings_are_those_that_pip_install_would_use(pip_conf, monkeypatch):
    pip_conf.write_text(
        "[global]\nindex-url = https://global.invalid\ntimeout = 77\ntrusted-host = file.invalid\n"
        "[install]\nindex-url = https://install.invalid\n"
        "extra-index-url =\n  https://one.invalid\n  file:///local\n  https://two.invalid\n"
    )
    monkeypatch.setenv("PIP_TRUSTED_HOST", "variable.invalid")
    assert network_settings().uv == {
        "UV_DEFAULT_INDEX": "https://install.invalid",
        "UV_INDEX": "https://one.invalid https://two.invalid",
        "UV_INSECURE_HOST": "variable.invalid",
        "UV_HTTP_TIMEOUT": "77",
        "UV_INDEX_STRATEGY": "unsafe-best-match",
    }


def test_settings_that_pip_cannot_read_are_named(pip_conf):
    pip_conf.write_text("index-url = https://no-section.invalid\n")
    with pytest.raises(CveBenchError, match=r"pip\.conf"):
        network_settings()
