"""How this machine reaches packages: its index, proxy and CA bundle."""

import json
import os
import ssl
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cvebench.errors import CveBenchError

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_PIP_VARIABLES = {
    "index_url": "PIP_INDEX_URL",
    "extra_index_urls": "PIP_EXTRA_INDEX_URL",
    "trusted_hosts": "PIP_TRUSTED_HOST",
    "timeout": "PIP_DEFAULT_TIMEOUT",
}
# `pip config list` will not do: where two files set one option, it does not say which wins.
_ASK_PIP = """
import json, sys
from pip._internal.commands import create_command
parser = create_command("install").parser
defaults, options = dict(parser.defaults), vars(parser.parse_args([])[0])
chosen = {name: options[name] for name in sys.argv[1:] if options[name] not in (defaults[name], None)}
print(json.dumps({name: value if isinstance(value, list) else [str(value)] for name, value in chosen.items()}))
"""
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


def proxy_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _PROXY_VARIABLES if os.environ.get(name)}


def network_settings() -> NetworkSettings:
    options, pip = _pip_options(frozenset(os.environ.items())), {}
    for option, variable in _PIP_VARIABLES.items():
        # A folder of this machine means nothing inside a build.
        if values := [value for value in options.get(option, []) if not value.startswith(("file:", "/"))]:
            pip[variable] = " ".join(values)
    bundles = (
        *options.get("cert", []),
        os.environ.get("REQUESTS_CA_BUNDLE"),
        ssl.get_default_verify_paths().cafile,
    )
    return NetworkSettings(
        proxies=proxy_variables(),
        pip=pip,
        ca_bundle=next((Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file()), None),
    )


@cache
def _pip_options(environment: frozenset[tuple[str, str]]) -> dict[str, list[str]]:
    """Those that `pip install` would use, where they are not its defaults."""
    command = [sys.executable, "-P", "-c", _ASK_PIP, *_PIP_VARIABLES, "cert"]
    pip = subprocess.run(
        command, env=dict(environment), capture_output=True, encoding="utf-8", errors="replace"
    )
    if pip.returncode != 0:
        raise CveBenchError(
            f"pip cannot read its settings. Check `pip config debug`. {(pip.stdout + pip.stderr)[-500:]}"
        )
    options: dict[str, list[str]] = json.loads(pip.stdout)
    return options
