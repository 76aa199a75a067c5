"""From a model's name to the provider that serves it, with its address and key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cvebench.config import CONFIG_FILE, Config, WireProtocol
from cvebench.errors import UsageError
from cvebench.files import fingerprint
from cvebench.models.interface import ModelSpec

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MIN_SECRET_LENGTH = 8
"""Shorter keys are placeholders such as `none`."""
_COULD_BE_CODE = re.compile(r".{,11}|[A-Za-z_ .-]{,19}")

_PROTOCOLS: dict[str, WireProtocol] = {"anthropic": "messages", "openai": "responses"}
_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "poolside": "https://inference.poolside.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}


@dataclass(frozen=True)
class Provider:
    name: str
    protocol: WireProtocol
    base_url: str | None
    needs_key: bool
    key: str | None = field(repr=False)
    workspace: str | None = None

    @property
    def key_variable(self) -> str:
        return _variable(self.name, "API_KEY")

    @property
    def url_variable(self) -> str:
        return _variable(self.name, "BASE_URL")

    @property
    def protocols(self) -> tuple[WireProtocol, ...]:
        """All that it speaks. `protocol` is the one that our own agents use."""
        return ("responses", "chat") if self.protocol == "responses" else (self.protocol,)

    @property
    def address_fingerprint(self) -> str:
        """Results are published, and the address may be private."""
        url = urlsplit(self.base_url or "")
        return fingerprint(url.hostname, url.port, url.path.rstrip("/"))

    def setup_problem(self) -> str | None:
        """What the user must set before a request can be sent."""
        if self.needs_key and not self.key:
            return f"{self.key_variable} is not set. Add it to .env or the environment."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Paste it again."
        if not _is_http_url(self.base_url or ""):
            state = "is not an http(s) address" if self.base_url else "is not set"
            return f"{self.url_variable} {state}. Set it to the server's, such as http://127.0.0.1:8080/v1."
        return None


def find_provider(name: str, config: Config) -> Provider:
    if name not in config.provider_names:
        known = ", ".join([*config.provider_names, "control"])
        raise UsageError(f"Unknown provider '{name}'. Use one of {known}, or add it to {CONFIG_FILE}.")
    added = config.providers.get(name)
    default_url = added.base_url if added else _BASE_URLS.get(name)
    return Provider(
        name=name,
        protocol=_PROTOCOLS.get(name, "chat"),
        base_url=config.variable(_variable(name, "BASE_URL")) or default_url,
        needs_key=added.needs_key if added else name != "local",
        key=config.variable(_variable(name, "API_KEY")),
        workspace=config.variable("ANTHROPIC_WORKSPACE_ID") if name == "anthropic" else None,
    )


def parse_model(text: str, config: Config) -> ModelSpec:
    provider, _, model_id = text.strip().partition(":")
    if provider == "poolside":
        model_id = model_id.removeprefix("poolside/")
    if not provider or not model_id or not model_id.isprintable():
        raise UsageError(f"{text!r} is not a model. Write provider:id, such as openai:gpt-5.5.")
    if provider == "control":
        return ModelSpec(provider, model_id)
    find_provider(provider, config)
    # Ids hold `@` too (`@cf/meta/llama`, `qwen@q4_k_m`), so only a plain word at the end is an effort.
    stem, _, effort = model_id.rpartition("@")
    if not stem or (effort and not effort.isalpha()):
        return ModelSpec(provider, model_id)
    if effort not in EFFORTS:
        raise UsageError(f"Unknown effort '{effort}' in '{text}'. Use one of {', '.join(EFFORTS)}.")
    return ModelSpec(provider, stem, effort)


def has_key(provider: str, config: Config) -> bool:
    """Whether the provider has its key or, if it needs none, its address."""
    if provider == "control":
        return True
    found = find_provider(provider, config)
    return bool(found.key if found.needs_key else found.base_url)


def secrets(config: Config) -> list[str]:
    names = (_variable(provider, "API_KEY") for provider in config.provider_names)
    return sorted({key for name in names for key in config.every_value(name)} | config.header_values())


def unguessable(secrets: Sequence[str]) -> list[str]:
    """Those that a model cannot have written by chance, as it could a key such as `required`."""
    return [secret for secret in secrets if not _COULD_BE_CODE.fullmatch(secret)]


def redact(text: str, secrets: Sequence[str]) -> str:
    # The longest first, in case one key holds another.
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            text = text.replace(secret, "[redacted]")
    return text


def _variable(provider: str, suffix: str) -> str:
    return f"{provider.upper().replace('-', '_')}_{suffix}"


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False
