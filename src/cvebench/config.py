"""The user's settings: keys from the environment or `.env`, the rest from an optional `cve-bench.toml`."""

import io
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from dotenv import dotenv_values
from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr, ValidationError, model_validator

from cvebench.errors import UsageError
from cvebench.files import explain, read_text

CONFIG_FILE = "cve-bench.toml"
DEFAULT_MODELS = ("openai:gpt-5.5", "anthropic:claude-haiku-4-5-20251001", "poolside:laguna-s-2.1")
BUILT_IN_PROVIDERS = ("openai", "anthropic", "poolside", "openrouter", "local")

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_COMMAND_BYTES = 100_000
_OWN_FIELDS = ("model", "messages", "input", "system", "instructions", "tools", "stream")
_FETCHING_FIELDS = ("web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers")

WireProtocol = Literal["messages", "responses", "chat"]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Limits(Table):
    """Defaults for the flags of the same names."""

    concurrency: Count | None = None
    max_turns: Count | None = None
    max_tokens: Count | None = None
    budget_usd: Positive | None = None
    provider_concurrency: dict[str, Count] = {}
    requests_per_minute: dict[str, Positive] = {}


class Retry(Table):
    tries: Count = 8
    """Requests for one turn before the provider counts as down. Rate limits use none of them."""
    hard_timeout_tries: Count = 2
    """Fewer, since each may take half an hour and be billed."""
    first_wait_s: Amount = 2
    max_wait_s: Amount = 60
    rate_limit_patience_s: Amount = 7200
    """How long one turn may wait on rate limits before its provider is stopped."""


class SandboxTable(Table):
    """What is left out keeps the default of `SandboxLimits`."""

    memory_mb: Count | None = None
    processes: Count | None = None
    disk_mb: Count | None = None
    test_timeout_s: Positive | None = None
    test_slots: Count | None = None
    """Test runs at once. By default, one for each core of this machine."""


class KubernetesTable(Table):
    context: str | None = None
    namespace: str | None = None
    node_selector: dict[str, str] = {}
    runtime_class: str | None = None
    registry: str | None = None
    """With it, a run builds and pushes the images that are missing."""
    images_file: str | None = None
    """Where digests are listed. By default, in the cache."""
    image_pull_secrets: list[str] = []
    allow_open_network: bool = False
    cpu_request: Positive = 0.1
    cpu_limit: Positive = 2
    memory_request_mb: Count = 512
    start_timeout_s: Count = 600
    deadline_s: Count = 6 * 3600


class Price(Table):
    """US dollars for a million tokens. Cache prices default to the input price."""

    input_per_mtok: Amount
    output_per_mtok: Amount
    cache_read_per_mtok: Amount | None = None
    cache_write_per_mtok: Amount | None = None


class CompatibleProvider(Table):
    """A further server that speaks Chat Completions."""

    base_url: str
    needs_key: bool = True


class ModelExtras(Table):
    """Added to every request to one model."""

    body: dict[str, JsonValue] = {}
    headers: dict[str, str] = {}
    """A value may hold `${VARIABLE}`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.body:
            if name in _OWN_FIELDS:
                raise ValueError(f"the body field '{name}' belongs to the agent (remove it)")
            if name in _FETCHING_FIELDS:
                raise ValueError(f"the body field '{name}' would let the provider fetch the fix (remove it)")
        for name in self.headers:
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError(f"'{name}' is no header's name (use letters, digits and -)")
        return self


class AgentTable(Table):
    """An agent that runs inside the sandbox. What it brings is in /opt/agent there."""

    command: str = Field(min_length=1)
    protocols: list[WireProtocol] = Field(default=list(get_args(WireProtocol)), min_length=1)
    version: str | None = None
    files: str | None = None
    """A file or folder of this machine."""
    npm: str | None = Field(default=None, pattern=r"^(@[\w.-]+/)?\w[\w.{}-]*@\d+\.\d+\.\d+[\w.{}-]*$")
    """NAME@VERSION of one package, which is only unpacked. `{arch}` stands for x64 or arm64."""
    pip: list[str] = []
    lock_file: str | None = None
    """Python requirements that are installed exactly, with no others."""
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = {}
    redistributable: bool = False

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        texts = [self.command, *self.env.values()]
        if (
            any("\0" in text for text in texts)
            or len("".join(texts).encode(errors="replace")) > _COMMAND_BYTES
        ):
            raise ValueError(
                f"the command and env must be text of at most {_COMMAND_BYTES:,} bytes (use files)"
            )
        return self


class Config(Table):
    models: list[str] = Field(default=list(DEFAULT_MODELS), min_length=1)
    limits: Limits = Limits()
    retry: Retry = Retry()
    sandbox: SandboxTable = SandboxTable()
    kubernetes: KubernetesTable = KubernetesTable()
    prices: dict[str, Price] = {}
    providers: dict[str, CompatibleProvider] = {}
    extras: dict[str, ModelExtras] = {}
    agents: dict[str, AgentTable] = {}

    # Kept out of os.environ, so that no child process inherits a key from `.env`.
    _dotenv: dict[str, str] = PrivateAttr(default_factory=dict)

    @property
    def provider_names(self) -> list[str]:
        return [*BUILT_IN_PROVIDERS, *self.providers]

    def variable(self, name: str) -> str | None:
        """The value in the environment, else in `.env`. An empty one counts as unset."""
        return os.environ.get(name, self._dotenv.get(name, "")).strip() or None

    def every_value(self, name: str) -> set[str]:
        """The variable's values in both places, the overridden one too."""
        return {place.get(name, "").strip() for place in (os.environ, self._dotenv)} - {""}

    def extra_headers(self, model: str) -> dict[str, str]:
        """With their variables filled in."""

        def fill(match: re.Match[str]) -> str:
            if (value := self.variable(match[1])) is None:
                raise UsageError(f"A header of {model} needs {match[1]}. Add it to .env or the environment.")
            return value

        given = self.extras.get(model, ModelExtras()).headers
        headers = {name: _VARIABLE.sub(fill, value).strip() for name, value in given.items()}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"The header {name} of {model} must be one line of ASCII. Correct it.")
        return headers

    def header_values(self) -> set[str]:
        """Any of them may be a key, whole or after a word such as `Bearer`."""
        given = {value for extras in self.extras.values() for value in extras.headers.values()}
        variables = (name for value in given for name in _VARIABLE.findall(value))
        last_words = {word for value in given for word in value.split()[-1:] if not _VARIABLE.search(word)}
        return last_words.union(*map(self.every_value, variables))

    @model_validator(mode="after")
    def _check_provider_names(self) -> Self:
        for name in self.providers:
            if name in (*BUILT_IN_PROVIDERS, "control"):
                raise ValueError(f"provider '{name}' is built in (choose another name)")
            if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
                raise ValueError(f"provider '{name}' needs a name of lower-case letters, digits, - and _")
        known = ", ".join(self.provider_names)
        for name in (*self.limits.provider_concurrency, *self.limits.requests_per_minute):
            if name not in self.provider_names:
                raise ValueError(f"unknown provider '{name}' under limits (use one of {known})")
        for table, models in {"prices": list(self.prices), "extras": list(self.extras)}.items():
            for model in models:
                provider, _, model_id = model.partition(":")
                if provider not in self.provider_names or not model_id:
                    raise ValueError(f"{table}: write '{model}' as \"provider:id\", with one of {known}")
                if table == "extras" and "#" in model:
                    raise ValueError(f"extras: write '{model}' without its label, since they hold for all")
        return self


def load_config(folder: Path = Path()) -> Config:
    return _with_dotenv(_read_toml(folder / CONFIG_FILE), folder)


def default_cache_dir() -> Path:
    chosen = _first_variable("CVE_BENCH_CACHE_DIR", "GEH_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("cve-bench")


def default_base_image() -> str | None:
    return _first_variable("CVE_BENCH_BASE_IMAGE")


def _first_variable(*names: str) -> str | None:
    """`cve-bench.toml` is not read, so that a mistake in it does not stop `--help`."""
    return next(filter(None, map(_with_dotenv(Config(), Path()).variable, names)), None)


def _with_dotenv(config: Config, folder: Path) -> Config:
    if (dotenv := folder / ".env").is_file():
        values = dotenv_values(stream=io.StringIO(read_text(dotenv)), interpolate=False)
        config._dotenv.update({name: value for name, value in values.items() if value})
    return config


def _read_toml(path: Path) -> Config:
    if not path.exists():
        return Config()
    try:
        return Config.model_validate(tomllib.loads(read_text(path)))
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply. Flatten it.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}.") from error
