"""What every text passes through on its way out: secrets are removed, then names get their pseudonyms."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from idkit.scrub import REDACTED, scrub, scrub_counting
from idkit.share.names import Kind, Survey
from idkit.share.packed import parcels
from idkit.share.pseudonyms import Pseudonyms
from idkit.share.walk import rewrite, texts
from idkit.snapshot.model import Snapshot

_DEPTH = 4  # of base64 inside base64
_PSEUDONYM_NOTE = {
    "the real external ids and session names": (
        "They got pseudonyms when this evidence was shared. Put the real ones back before running a command."
    )
}


class Cleaner:
    """Made from all that is to be cleaned, since a name or secret that one place shows may stand bare in another."""

    def __init__(self, mask: bool, snapshot: Snapshot | None, questions: object = None, shown: object = None) -> None:
        self.mask = mask
        self.secrets: Counter[str] = Counter()
        self._done: dict[str, str] = {}
        survey = Survey(mask)
        if snapshot:
            survey.snapshot(snapshot)
        survey.read(questions, evidence=True)
        survey.read(shown)
        free = {text for _, text in texts((questions, shown))}
        free.update([content for text in free for content in _contents(text, _DEPTH)])
        survey.read(sorted(free))
        self.pseudonyms = Pseudonyms(survey)
        self._external_ids = {name for name, kind in survey.names.items() if kind is Kind.EXTERNAL_ID}
        self._known = sorted({secret for text in free for secret in _secrets_in(text)}, key=len, reverse=True)

    def text(self, text: str) -> str:
        """For evidence and results."""
        if text not in self._done:
            self._done[text] = self.pseudonyms.replace(self._without_secrets(text))
        return self._done[text]

    def foreign(self, text: str) -> str:
        """For what a user wrote or printed, where a secret assigned in one cell may be shown bare by the next."""
        text = self._without_secrets(text)
        for secret in self._known:
            if secret in text:
                self.secrets["repeated secret"] += 1
                text = text.replace(secret, REDACTED)
        return self.pseudonyms.replace(text)

    def is_clean(self, text: str, depth: int = _DEPTH) -> bool:
        if scrub(text) != text or self.pseudonyms.replace(text) != text or any(s in text for s in self._known):
            return False
        return all(depth and content and self.is_clean(content, depth - 1) for _, _, content in parcels(text))

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        cleaned = rewrite(snapshot, self.text)
        if self.mask:
            return cleaned.but(origin=replace(cleaned.origin, masked=True))
        # The caller's own session appears in no command.
        changed = cleaned.but(origin=snapshot.origin) != snapshot and self.pseudonyms.counts()
        return cleaned.plus(notes=_PSEUDONYM_NOTE) if changed else cleaned

    def _without_secrets(self, text: str) -> str:
        if text in self._external_ids:  # a random one looks like a key, but two different ones must stay different
            return text
        text, counts = scrub_counting(text)
        self.secrets.update(counts)
        pieces, done = [], 0
        for start, end, content in parcels(text):
            if content is None or not self.is_clean(content):
                pieces += [text[done:start], REDACTED]
                done = end
                self.secrets["packed content"] += 1
        return "".join([*pieces, text[done:]])


def mask_snapshot(snapshot: Snapshot) -> Snapshot:
    """The same evidence under pseudonyms, for a vendor or a public issue."""
    return Cleaner(True, snapshot).snapshot(snapshot)


def _contents(text: str, depth: int) -> Iterator[str]:
    for _, _, content in parcels(text) if depth else ():
        if content:
            yield content
            yield from _contents(content, depth - 1)


def _secrets_in(text: str) -> Iterator[str]:
    """What scrubbing takes out of the text, where that is distinctive enough to look for elsewhere."""
    first, *kept = scrub(text).split(REDACTED)
    position = len(first)
    for index, piece in enumerate(kept, 1):
        end = len(text) - len(piece) if index == len(kept) else text.find(piece, position + 1)
        if end < position:
            return
        secret = text[position:end]
        if len(secret) >= 6 and REDACTED not in secret and not re.fullmatch("[A-Za-z][a-z]{0,11}", secret):
            yield secret
        position = end + len(piece)
