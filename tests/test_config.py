import os
import re
from pathlib import Path

import pytest

from cvebench.cli.main import main
from cvebench.config import DEFAULT_MODELS, Config, Retry, default_cache_dir, load_config
from cvebench.errors import UsageError
from cvebench.files import read_model
from cvebench.models.routing import secrets
from cvebench.tasks.formats import Meta


def test_no_file_is_needed(tmp_path):
    config = load_config(tmp_path)
    assert (config.models, config.limits.budget_usd) == (list(DEFAULT_MODELS), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_as_people_save_them(tmp_path, monkeypatch, encoding):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (tmp_path / ".env").write_text('OPENAI_API_KEY="sk-${a}"\n', encoding, newline="\r\n")
    (tmp_path / "cve-bench.toml").write_text("[limits]\nbudget_usd = 5\n", encoding, newline="\r\n")
    config = load_config(tmp_path)
    assert (config.variable("OPENAI_API_KEY"), config.limits.budget_usd) == ("sk-${a}", 5)
    assert "OPENAI_API_KEY" not in os.environ
    assert "sk-" not in repr(config) + config.model_dump_json()


def test_the_environment_wins_and_both_keys_are_secret(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=from-the-file\n")
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-shell")
    config = load_config(tmp_path)
    assert config.variable("OPENAI_API_KEY") == "from-the-shell"
    assert {"from-the-file", "from-the-shell"} <= set(secrets(config))


@pytest.mark.parametrize("variable", ["CVE_BENCH_CACHE_DIR", "GEH_CACHE_DIR"])
def test_dotenv_can_name_the_cache(tmp_path, monkeypatch, variable):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"{variable}=~/elsewhere\n")
    assert default_cache_dir() == tmp_path / "elsewhere"


def test_an_unreadable_dotenv_is_named_while_flags_get_their_defaults(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_bytes(b"# caf\xe9\n")
    with pytest.raises(SystemExit, match="2"):
        main(["task", "list"])
    assert ".env is neither UTF-8 nor UTF-16" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles = []", "unknown key 'modles'"),
        ("[limits]\nbudget = 5", "unknown key 'limits.budget'"),
        ("[limits]\nbudget_usd = nan", "limits.budget_usd"),
        ("[limits]\nconcurrency = 0", "limits.concurrency"),
        ("[limits]\nprovider_concurrency = { opnai = 2 }", "unknown provider 'opnai'"),
        ('[prices."gpt-5.5"]\ninput_per_mtok = 1\noutput_per_mtok = 1', "provider:id"),
        ('[prices."local:m"]\ninput_per_mtok = 1', "output_per_mtok' is missing"),
        ('[providers.openai]\nbase_url = "x"', "built in"),
        ("\nmodels = [oops]", "line 2"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "cve-bench.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_config(tmp_path)


def test_the_example_shows_the_defaults_and_loads_with_every_option_on(tmp_path):
    example = (Path(__file__).parents[1] / "cve-bench.example.toml").read_text()
    (tmp_path / "cve-bench.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", example))
    config = load_config(tmp_path)
    assert (config.models, config.retry) == (Config().models, Retry())
    assert config.prices and config.providers and config.limits.requests_per_minute


def test_deep_nesting_is_refused_by_name(tmp_path):
    nested = "[" * 100_000 + "]" * 100_000
    (tmp_path / "cve-bench.toml").write_text(f"models = {nested}")
    (tmp_path / "meta.json").write_text(f'{{"cwe": {nested}}}')
    with pytest.raises(UsageError, match=r"cve-bench\.toml is nested too deeply"):
        load_config(tmp_path)
    with pytest.raises(UsageError, match=r"meta\.json is nested too deeply"):
        read_model(tmp_path / "meta.json", Meta)
