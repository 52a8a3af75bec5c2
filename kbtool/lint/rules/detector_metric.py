"""A detector names only metrics, pages and bottlenecks that exist. A misspelt metric would just never fire."""

from collections.abc import Iterator

from kbtool import expressions
from kbtool.compiled.source import Source
from kbtool.documents import Problem
from kbtool.lint.hints import Hints
from kbtool.metrics.counters import RAW
from kbtool.metrics.reading import METRICS


def check(source: Source) -> Iterator[Problem]:
    pages = {page.id for page in source.pages} | source.bundled.keys()
    causes, hints = pages | set(source.vocabulary.canonical("bottlenecks")), Hints()
    for page in source.pages:
        for at, detector in enumerate(page.meta.detectors):
            for key, noun, names, known in (
                ("when", "metric", expressions.names(detector.when), METRICS),
                ("share", "metric", expressions.names(detector.share or "0"), METRICS),
                ("line_of", "counter", detector.line_of, RAW.keys()),
                ("explains", "page or bottleneck", detector.explains, causes),
                ("refines", "page", detector.refines, pages),
            ):
                for name in set(names).difference(known):
                    message = f"There is no {noun} '{name}'. {hints.near(name, known, 'Correct or remove it.')}"
                    yield page.document.problem("detector-metric", message, "detectors", at, key)
