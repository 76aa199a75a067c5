"""How this machine reaches packages: its index, proxy and CA bundle."""

import configparser
import os
import ssl
from dataclasses import dataclass
from pathlib import Path

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_PIP_OPTIONS = ("index-url", "extra-index-url", "trusted-host", "default-timeout")
_UV_VARIABLES = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_INDEX",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_DEFAULT_TIMEOUT": "UV_HTTP_TIMEOUT",
}


@dataclass(frozen=True)
class NetworkSettings:
    proxies: dict[str, str]
    pip: dict[str, str]
    """As the environment variables that pip reads."""
    ca_bundle: Path | None

    @property
    def uv(self) -> dict[str, str]:
        """pip's settings as the variables that uv reads, since it reads none of pip's."""
        variables = {_UV_VARIABLES[name]: value for name, value in self.pip.items()}
        if timeout := variables.get("UV_HTTP_TIMEOUT"):
            variables["UV_HTTP_TIMEOUT"] = timeout.partition(".")[0]
        # As pip does. By itself, uv looks no further than the first index that knows a package's name.
        return variables | {"UV_INDEX_STRATEGY": "unsafe-best-match"}


def network_settings() -> NetworkSettings:
    pip = {}
    for option in _PIP_OPTIONS:
        # A folder of this machine means nothing inside a build.
        if values := [
            value for value in _pip_setting(option).split() if not value.startswith(("file:", "/"))
        ]:
            pip[_pip_variable(option)] = " ".join(values)
    bundles = (
        _pip_setting("cert"),
        os.environ.get("REQUESTS_CA_BUNDLE"),
        ssl.get_default_verify_paths().cafile,
    )
    return NetworkSettings(
        proxies={name: os.environ[name] for name in _PROXY_VARIABLES if os.environ.get(name)},
        pip=pip,
        ca_bundle=next((Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file()), None),
    )


def _pip_variable(option: str) -> str:
    return "PIP_" + option.upper().replace("-", "_")


def _pip_setting(option: str) -> str:
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf"]
    files.append(os.environ.get("PIP_CONFIG_FILE", ""))
    config = configparser.RawConfigParser(strict=False)
    config.read([Path(file).expanduser() for file in files if file], encoding="utf-8-sig")
    return os.environ.get(_pip_variable(option)) or config.get("global", option, fallback="")
