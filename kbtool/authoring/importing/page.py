"""One pattern as a page: its type, its scope, the words that it is filed under, and whose it is."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from kbtool.authoring.creating import quoted
from kbtool.authoring.importing.body import body
from kbtool.authoring.importing.patterns import Pattern, PatternFile, folded
from kbtool.authoring.importing.text import inline
from kbtool.pages.vocabulary import Vocabulary

# A page with no scope applies everywhere, and scopes know only NVIDIA's architectures. None is older than sm10.
NO_NVIDIA_GPU = "<1.0"
_INTEL = re.compile(r"(?<![a-z])(xpus?|grf|xmx|intel\W+(gpus?|arc|xe\w*|data center|max))(?![a-z])", re.IGNORECASE)
_TRITON = re.compile(r"triton|\btl\.\w", re.IGNORECASE)
_SPEED = re.compile(r"\b(slow|fast|perf|speed|bandwidth|hot path|parallelism|overhead|throughput)", re.IGNORECASE)
# What these files call things that the vocabulary knows by other names.
_SYNONYMS = {"float64": "fp64", "host scalar sync": "host-sync", "overflow": "index-overflow", "conv": "convolution"}
_MAX_TITLE_CHARS = 200


def _said(pattern: Pattern, *names: str) -> str:
    """The text of some fields, or of all."""
    values = [value for key, value in pattern.fields.items() if not names or folded(key) in names]
    return json.dumps(values, ensure_ascii=False).replace("\\n", " ")


def _named(vocabulary: Vocabulary, kind: str, text: str) -> list[str]:
    words = f" {re.sub(r'[^a-z0-9]+', ' ', text.lower())} "
    spellings = {each.replace("-", " "): each for each in vocabulary.words[kind]} | _SYNONYMS
    found = (vocabulary.find(kind, spelling) for said, spelling in spellings.items() if f" {said} " in words)
    return list(dict.fromkeys(filter(None, found)))


@dataclass
class PageWriter:
    """Writes the pages for the patterns of one file."""

    file: PatternFile
    vocabulary: Vocabulary
    url: str | None
    credit: str | None
    licences: list[str]
    arch: str | None
    """The user's word on where the patterns apply, in place of what their text suggests."""

    @cached_property
    def _all_for_intel(self) -> bool:
        """The file says so, or names Intel's GPUs in so many patterns that the others were written for them too."""
        heading = " ".join([self.file.path.stem, *self.file.rest.comments, _said(self.file.rest)])
        naming = sum(bool(_INTEL.search(_said(each))) for each in self.file.patterns)
        return bool(_INTEL.search(heading)) or (naming > 2 and 3 * naming > len(self.file.patterns))

    @cached_property
    def _is_triton(self) -> bool:
        return bool(_TRITON.search(self.file.text))

    def for_intel(self, pattern: Pattern) -> bool:
        return self._all_for_intel or bool(_INTEL.search(" ".join([_said(pattern), *pattern.comments])))

    def _type_and_bottlenecks(self, pattern: Pattern) -> tuple[str, list[str]]:
        """A pitfall needs a bottleneck, so a rule about speed that names none becomes a skill."""
        named = _named(self.vocabulary, "bottlenecks", _said(pattern, "name", "title", "stage", "applies_to"))
        if not (re.search("constraint|pitfall", pattern.group.lower()) or pattern.key("severity", "wrong")):
            return "skill", named
        if not named and not _SPEED.search(_said(pattern)):
            named = _named(self.vocabulary, "bottlenecks", "correctness")
        return "pitfall" if named else "skill", named

    def _lead(self, pattern: Pattern) -> str:
        where = inline(self.file.path.name) + (f", under {inline(pattern.group)}" if pattern.group else "")
        sentences = [
            "Written for Intel GPUs (XPU)." if self.for_intel(pattern) else "",
            f"Imported from {where}, and not verified.",
            f"Credit: {inline(self.credit).rstrip('.')}." if self.credit else "",
            f"Terms: {' and '.join(self.licences)}, beside this page." if self.licences else "",
        ]
        return " ".join(filter(None, sentences))

    def write(self, pattern: Pattern, id: str, fallback_title: str, related: str | None) -> str:
        kind, bottlenecks = self._type_and_bottlenecks(pattern)
        intel, name = self.for_intel(pattern), pattern.text("name", "title")
        # Lint would take double braces in a title for a value. A name that had to be changed is also kept whole.
        title = re.sub(r"\{(?=\{)", "{ ", json.loads(quoted(name)).strip() or fallback_title)[:_MAX_TITLE_CHARS]
        suffix = " (Intel XPU)" if intel and not re.search("xpu|intel", title, re.IGNORECASE) else ""
        lines = [f"type: {kind}", f"id: {quoted(id)}", f"title: {quoted(title + suffix)}", "evidence_level: anecdotal"]
        if self.arch:
            lines.append(f"requires_sm: {quoted(self.arch)}")
        elif intel:
            lines.append(f'requires_sm: "{NO_NVIDIA_GPU}"  # no NVIDIA GPU; change it once you have tried one')
        operators = _named(self.vocabulary, "operators", _said(pattern, "applies_to"))
        languages = _named(self.vocabulary, "languages", "triton") if self._is_triton else []
        for key, words in (("bottlenecks", bottlenecks), ("operators", operators), ("languages", languages)):
            if words:
                lines.append(f"{key}: [{', '.join(map(quoted, words))}]  # guessed from the text")
        if self.url:
            lines.append(f"sources: [{{title: {quoted(self.credit or self.file.path.name)}, url: {quoted(self.url)}}}]")
        if related:
            lines.append(f"related: [{quoted(related)}]")
        used = pattern.key("name", "title") if title == name else None
        text = body(pattern, kind, "python" if self._is_triton else "text", shown_elsewhere=used)
        return "\n".join(["---", *lines, "---", self._lead(pattern), "", text, ""])
