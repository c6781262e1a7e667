"""Stream addresses, which may hold passwords and keys."""

import re


def is_address(text: str) -> bool:
    return bool(re.match(r"[a-z][a-z\d+.-]*://", text, re.I))


def masked(text: str) -> str:
    """An argument as messages and file names may show it: of an address, scheme, host and port.

    Cameras take secrets in every other part. A mistyped address loses what looks like one.
    """
    if not is_address(text):
        return re.sub(r".*:.*@|\?.*=.*", "…", text)
    scheme, _, rest = text.partition("://")
    authority, tail = re.split(r"(?=[/?#]|\Z)", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    # With a later @, a password may hold a slash, and then what looks like the host is part of it.
    is_host = "@" not in tail and re.fullmatch(r"([\w.-]*|\[[\w:.%]+\])(:\d+)?", host)
    return f"{scheme}://{host if is_host else 'stream'}"
