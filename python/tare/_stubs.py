"""Prints _keywords.pyi: python -m tare._stubs > python/tare/_keywords.pyi"""

from collections import Counter
from collections.abc import Iterator

from ._settings import CALLS, GROUPS, Group, type_text


def _class(name: str, bases: list[str], fields: Group) -> Iterator[str]:
    yield ""
    yield f"class {name}({', '.join(bases or ['TypedDict'])}, total=False):"
    for keyword, field in fields.items():
        yield f"    {keyword}: {type_text(field)} | None".replace("Any | None", "Any")
    if not fields:
        yield "    ..."


def _camel(name: str) -> str:
    return name.replace("-", "_").title().replace("_", "")


def lines() -> Iterator[str]:
    yield "# Made from the field tables by `python -m tare._stubs`.\n"
    yield "from collections.abc import Iterable"
    yield "from typing import Any, Literal, TypedDict"
    # Which of these a verdict takes depends on its learner.
    learners = ("validate_mf", "validate_svdpp", "validate_pu", "graphs")
    calls = CALLS | {"validate": CALLS["validate"] + learners}
    uses = Counter(group for groups in calls.values() for group in groups)
    shared = [group for group in GROUPS if uses[group] > 1]
    for group in shared:
        yield from _class(f"_{_camel(group)}", [], GROUPS[group])
    for call, groups in calls.items():
        bases = [group for group in groups if group in shared]
        taken = {keyword for group in bases for keyword in GROUPS[group]}
        own: Group = {}
        for group in groups:
            own |= {k: v for k, v in GROUPS[group].items() if k not in taken | own.keys()}
        # These are parameters of their functions.
        for keyword in {"validate": ["learner"], "split": ["after"]}.get(call, []):
            del own[keyword]
        names = [f"_{_camel(group)}" for group in bases]
        yield from _class(f"{_camel(call)}Keywords", names, own)


if __name__ == "__main__":
    print("\n".join(lines()))
