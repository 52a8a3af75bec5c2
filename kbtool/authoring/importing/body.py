"""A pattern's fields, laid out under the sections of a skill or a pitfall. A field of no known name is kept too."""

import textwrap

from kbtool.authoring.importing.patterns import Pattern, Value, folded
from kbtool.authoring.importing.text import fence, inline, prose
from kbtool.pages.schema import SECTIONS

_BEFORE = {"pattern_before": "slow", "before": "slow", "wrong": "wrong"}
_AFTER = {"pattern_after": "fixed", "after": "fixed", "correct": "fixed"}
_CODE = _BEFORE | _AFTER | {"code": "", "code_example": ""}
_REST = "More from the source"
_PLACES = {
    "skill": {
        "What": ["description", "what", *_CODE, "checklist", "optimizations_applied", "decisions"],
        "Why": ["rationale", "why", "expected_speedup", "typical_speedup"],
        "When to use": ["applies_when", "applies_to"],
        "When not to use": ["rejects_when", "does_not_apply_when"],
    },
    "pitfall": {
        "Symptom": ["symptom", "symptoms"],
        "Cause": ["description", "cause", "rationale", "why"],
        "Detection": ["detection", "applies_when", "applies_to"],
        "Fix": ["fix", *_CODE, "expected_speedup"],
    },
}
_UNLABELLED = {"description", "what", "rationale", "why", "symptom", "cause", "detection", "fix", *_BEFORE, *_AFTER}
_LABELS = {"expected_speedup": "Speedup that the source expects", "typical_speedup": "Speedup that the source reports"}
NOT_SAID = "The source does not say."


def _field(key: str, value: Value, language: str, *, bare: bool = False) -> str:
    name = folded(key)
    label = f"**{inline(_LABELS.get(name, key.replace('_', ' ').strip() or key))}:**"
    if isinstance(value, str) and name in _CODE and value:
        block = fence(value, language, _CODE[name])
    elif isinstance(value, str) and "\n" not in value.strip() and not bare:
        return f"{label} {inline(value)}".rstrip()
    else:
        block = _block(value, language)
    return block if bare else f"{label}\n\n{block}".rstrip()


def _block(value: Value, language: str) -> str:
    if isinstance(value, str):
        return prose(value) if "\n" in value.strip() else inline(value)
    if isinstance(value, dict):
        return "\n\n".join(_field(key, item, language) for key, item in value.items())
    items = ["- " + textwrap.indent(text, "  ")[2:] for item in value if (text := _block(item, language))]
    return ("\n\n" if any("\n" in item for item in items) else "\n").join(items)


def body(pattern: Pattern, kind: str, language: str, *, shown_elsewhere: str | None) -> str:
    fields = {key: value for key, value in pattern.fields.items() if key != shown_elsewhere}
    sections: dict[str, list[str]] = {name: [] for name in (*SECTIONS[kind], _REST)}
    for section, names in _PLACES[kind].items():
        for name in names:
            for key in [key for key in fields if folded(key) == name]:
                sections[section].append(_field(key, fields.pop(key), language, bare=name in _UNLABELLED))
    sections[_REST] = [_field(key, value, language) for key, value in fields.items()]
    if comments := "\n".join(pattern.comments).strip():
        place = "What" if kind == "skill" and not sections["What"] else _REST
        sections[place].append(f"**Comments:**\n\n{prose(comments)}")
    if kind == "pitfall" and not any(sections["Fix"]) and any(sections["Cause"]):
        sections["Fix"] = ["See the cause: the source gives the two together."]
    texts = {name: "\n\n".join(filter(None, blocks)) for name, blocks in sections.items()}
    return "\n\n".join(f"## {name}\n\n{text or NOT_SAID}" for name, text in texts.items() if text or name != _REST)
