"""Small made-up data, and the program as a second opinion."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def program(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[[str], Any]:
    """Runs a command in the test's folder, which is also the working one, and gives its report."""
    name = os.environ.get("TARE_PROGRAM")
    path = os.path.abspath(name) if name else "tare"
    monkeypatch.chdir(tmp_path)

    def run(command: str) -> Any:
        done = subprocess.run(
            [path, *command.split(), "--json"], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def ratings() -> Any:
    """No pair comes twice, and no id is its own index."""
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(60 * 40, 1200, replace=False), 40)
    tastes, traits = random.normal(size=(60, 2)), random.normal(size=(40, 2))
    stars = 3 + (tastes[users] * traits[items]).sum(axis=1) + random.normal(0, 0.2, 1200)
    return pd.DataFrame(
        {
            "user": 1000 + 7 * users,
            "item": 500 - 3 * items,
            "rating": stars.round().clip(1, 5),
            "time": 1_600_000_000 + 40_000 * random.permutation(1200),
        }
    )


def _people(rows: int, seed: int, shift: float) -> Any:
    random = np.random.default_rng(seed)
    age = random.normal(45 + 8 * shift, 12, rows).round()
    region = random.choice(
        ["north", "south", "west"], rows, p=[0.3 + shift / 5, 0.4 - shift / 5, 0.3]
    )
    income = 20 + (age - 45) ** 2 / 30 + 4 * (region == "north") + random.normal(0, 1, rows)
    return pd.DataFrame({"age": age, "region": region, "income": income.round(2)})


@pytest.fixture
def survey() -> Any:
    """Older and more northern than the census. Income is not linear in age."""
    return _people(500, 1, 1)


@pytest.fixture
def census() -> Any:
    return _people(700, 2, 0)
