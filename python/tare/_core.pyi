# The extension, from python/src. The package puts the types on what it returns.

from typing import Any

def __getattr__(name: str) -> Any: ...
