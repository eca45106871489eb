"""Finding a data file: in the folder that `LSJM_DATA` names, or in a cache of checked downloads."""

import os
from pathlib import Path

REGISTRY = Path(__file__).with_name("registry.txt")
"""A line for each file: its name, its SHA-256 and an address pinned to a commit."""
RETRIES = 3


def fetch(name: str) -> Path:
    folder = os.environ.get("LSJM_DATA")
    if folder:
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise FileNotFoundError(
                f"LSJM_DATA is set, but {path} does not exist. Put the file there, or unset "
                "LSJM_DATA to download it."
            )
        return path

    import pooch

    cache = pooch.create(
        pooch.os_cache("lsjm"), base_url="", env="LSJM_CACHE", retry_if_failed=RETRIES
    )
    cache.load_registry(REGISTRY)
    try:
        return Path(cache.fetch(name))
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {name} ({error}). Check your connection and try again, or fetch "
            f"{cache.get_url(name)} yourself, save it as FOLDER/{name} and set LSJM_DATA=FOLDER."
        ) from error
