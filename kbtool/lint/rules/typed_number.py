"""A time, rate or speedup on a measured page, or in a Measured section, comes from a probe."""

import re
from collections.abc import Iterator

from kbtool.compiled.source import Source
from kbtool.documents import Problem

_GAIN = r"(?:faster|slower|quicker|longer|speed-?up|slow-?down|as (?:fast|slow|long))"
_FIGURE = re.compile(
    r"(?<=speedup of )\d+(?:\.\d+)?[x×]?|"
    r"(?<![\w.,/])(?<![a-z]-)\d[\d,]{0,20}(?:\.\d{1,20})?[*_]{0,2}(?:"
    r"[\s-]?(?:[nµμum]s|(?:nano|micro|milli)?sec(?:ond)?s?|cycles|[KMGT]i?B(?:/s(?:ec)?|ps)|[GTP]FLOP(?:S|/s)?|TOPS)\b"
    r"|\ss\b"
    r"|[x×](?!\w|\s?\d)"
    rf"|\s?(?:[x×%]|times|percent|-?fold)[*_]{{0,2}}\s{_GAIN}"
    r")",
    re.IGNORECASE,
)
_LINK_TARGET = re.compile(r"\]\([^()\n]*\)")


def check(source: Source) -> Iterator[Problem]:
    for page in source.pages:
        measured = {
            line
            for heading, text in page.sections()
            if heading.text.lower().startswith("measured")
            for line in range(heading.line, heading.line + text.count("\n") + 2)
        }
        everywhere = source.strict and page.meta.evidence_level == "measured"
        if not (measured or everywhere):
            continue
        for match in _FIGURE.finditer(_LINK_TARGET.sub(lambda link: " " * len(link[0]), page.outline.prose)):
            line = page.line_at(match.start())
            if everywhere or line in measured:
                if not source.strict:
                    message = "kbtool cannot run the figures of this section again. Measure before you rely on them."
                    yield page.problem("typed-number", message, line)
                    break
                message = (
                    f"'{' '.join(match[0].split())}' is typed in. Name it in a probe, and write {{{{ probe.value }}}}."
                )
                yield page.problem("typed-number", message, line)
