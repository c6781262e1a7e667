"""One commit of a repository on GitHub, as its files by path."""

import subprocess
from pathlib import Path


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


def _git(repository: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "--git-dir", repository, *arguments])
