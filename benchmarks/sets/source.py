"""A set's own files by path: one commit of a repository on GitHub, or a website."""

import subprocess
from pathlib import Path
from urllib.request import urlretrieve


class Source:
    """Downloads the commit, unless `folder` has it already. Call it with a path to read a file."""

    def __init__(self, folder: Path, name: str, commit: str) -> None:
        self._repository, self._commit = folder / name.replace("/", "+"), commit
        if not self._repository.exists():
            folder.mkdir(parents=True, exist_ok=True)
            partial_copy = self._repository.with_name(f"{self._repository.name}.partial")
            _git(partial_copy, "init", "--quiet", "--bare")
            _git(partial_copy, "fetch", "--depth=1", f"https://github.com/{name}", commit)
            partial_copy.rename(self._repository)

    def __call__(self, path: str) -> bytes:
        return _git(self._repository, "cat-file", "blob", f"{self._commit}:{path}")

    def paths(self) -> list[str]:
        listed = _git(self._repository, "ls-tree", "-rz", "--name-only", self._commit)
        return listed.decode().split("\0")[:-1]


class Site:
    """Call it with a path to read a file, which is downloaded unless `folder` has it already."""

    def __init__(self, folder: Path, address: str) -> None:
        self._folder, self._address = folder, address

    def __call__(self, path: str) -> bytes:
        if not (copy := self._folder / path).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            urlretrieve(f"{self._address}/{path}", partial_copy := copy.with_suffix(".partial"))
            partial_copy.rename(copy)
        return copy.read_bytes()


def _git(repository: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "--git-dir", repository, *arguments])
