"""`securevibebench_tasks.py CHECKOUT OUT` writes the tasks that Hugging Face holds as JSON."""

import importlib
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    rows = importlib.import_module("datasets").load_dataset("iCSawyer/SecureVibeBench", split="train")
    Path(sys.argv[2]).write_text(json.dumps([dict(row) for row in rows], default=str), encoding="utf-8")
