"""The values of a container's variables and flags, as far as they can be known."""

import re
from typing import NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.iam.logic import Tri
from idkit.model.kube import Container, Flag, Ref, Settings
from idkit.model.snapshot import ReadKey

ROLE = "AWS_ROLE_ARN"
TOKEN_FILE = "AWS_WEB_IDENTITY_TOKEN_FILE"
AGENT_URI = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
AGENT_TOKEN_FILE = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"
KEY_ID = "AWS_ACCESS_KEY_ID"
SECRET_KEY = "AWS_SECRET_ACCESS_KEY"

_REFERENCE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)")


class Variable(NamedTuple):
    """`present` is None for an optional reference that wasn't read. An empty value counts as absent, as in the SDKs."""

    present: Tri = False
    value: str | None = None
    ref: Ref | None = None

    @property
    def holder(self) -> str:
        """Where a value that isn't known is kept."""
        return f"{self.ref.kind} {self.ref.name}" if self.ref else "a value that idkit doesn't keep"


_ABSENT = Variable()


class Variables:
    def __init__(self, evidence: Evidence, namespace: str, container: Container) -> None:
        self._evidence, self._namespace, self._container = evidence, namespace, container
        self._env = {env.name: env for env in container.env}

    def __getitem__(self, name: str) -> Variable:
        env = self._env.get(name)
        if env is None:
            return self._from_bulk(name) if self._container.env_from else _ABSENT
        if env.ref is None:
            return Variable(env.value != "", self.expand(env.value, but=name))
        if env.ref.kind == "Field":
            return Variable(True, None, env.ref)
        settings = self._settings(env.ref, fetch=True)
        if settings and env.ref.key in settings.data:
            return Variable(settings.data[env.ref.key] != "", settings.data[env.ref.key], env.ref)
        return Variable((False if settings else None) if env.ref.optional else True, None, env.ref)

    def expand(self, text: str | None, but: str = "") -> str | None:
        """The text with $(NAME) and a shell's $NAME filled in, or None where one of them isn't known."""
        if text is None or "$" not in text:
            return text
        pieces, position = [], 0
        for found in _REFERENCE.finditer(text):
            name = found[1] or found[2] or found[3]
            env = self._env.get(name)
            nested = name == but or (env is not None and "$" in (env.value or ""))
            if nested or (value := self[name].value) is None:
                return None
            pieces += [text[position : found.start()], value]
            position = found.end()
        return "".join(pieces) + text[position:]

    def flag(self, *names: str) -> tuple[Flag | None, str | None]:
        """The last of these flags, and its value."""
        found = next((flag for flag in reversed(self._container.flags) if flag.name in names), None)
        return found, self.expand(found.value) if found else None

    def switch(self, name: str, default: bool = False) -> bool:
        flag, value = self.flag(name)
        return default if flag is None else (value or "").lower() != "false"

    def unread(self) -> list[Ref]:
        """Return the `envFrom` entries whose keys aren't known."""
        return [ref for ref in self._container.env_from if self._settings(ref, fetch=True) is None]

    def in_bulk(self) -> list[str]:
        """The names that the `envFrom` entries are known to set, and that `env` doesn't."""
        names = []
        for ref in self._container.env_from:
            if settings := self._settings(ref, fetch=False):
                names += [ref.prefix + key for key in settings.data if ref.prefix + key not in self._env]
        return list(dict.fromkeys(names))

    def _from_bulk(self, name: str) -> Variable:
        for ref in reversed(self._container.env_from):
            settings, key = self._settings(ref, fetch=False), name.removeprefix(ref.prefix)
            if settings and name.startswith(ref.prefix) and key in settings.data:
                return Variable(settings.data[key] != "", settings.data[key], ref)
        return _ABSENT

    def _settings(self, ref: Ref, fetch: bool) -> Settings | None:
        found = self._evidence.snapshot.settings.get(f"{self._namespace}/{ref.kind}/{ref.name}")
        if found is None and fetch and ref.kind == "ConfigMap":
            gone = self._evidence.request_and_check(ReadKey("configmap", f"{self._namespace}/{ref.name}"))
            return Settings("ConfigMap", self._namespace, ref.name) if gone else None
        return found
