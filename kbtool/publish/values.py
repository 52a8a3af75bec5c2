"""Measured values in running text: each says its card and leads to its probe."""

from kbtool.compiled.catalog import DEFAULT_CARD, SLOT, nearest_first
from kbtool.hardware.arch import card_model
from kbtool.publish import markup
from kbtool.publish.library import Article, Library


def short_card(name: str) -> str:
    return (card_model(name) or "").upper() or name


class ArticleValues:
    """Fills in one article's measured values."""

    def __init__(self, library: Library, article: Article) -> None:
        self._library, self._article = library, article
        self.cards: dict[str, None] = {}
        self.probes: dict[str, None] = {}

    def fill(self, raw: str, *, linked: bool) -> str:
        parts = SLOT.split(raw)
        return "".join(self._value(part, linked) if at % 2 else markup.text(part) for at, part in enumerate(parts))

    def _value(self, reference: str, linked: bool) -> str:
        catalog = self._library.catalog
        found = catalog.value(reference, None)
        if not found or found[1] not in self._library.probe_paths:
            self._library.warn(
                self._article, f"no current record gives '{reference}'. Run its probe, or mend the name."
            )
            return markup.span("not measured", "kb-missing")
        shown, probe, run = found
        self.cards[run.card] = self.probes[probe] = None
        filled = markup.with_code(shown)
        if linked:
            name = reference.partition("@")[0].partition(".")[2]
            runs = [each for each in nearest_first(catalog.runs[probe], None) if name in each.shown]
            tip = markup.attribute("; ".join(f"{each.card}: {each.shown[name].strip('`')}" for each in runs))
            target = f"{self._library.probe_paths[probe]}#value-{name}"
            filled = markup.link(f'<span class="kb-value" title="{tip}">{filled}</span>', target)
        if card_model(run.card) != DEFAULT_CARD:
            filled += markup.span(markup.text(f" ({short_card(run.card)})"), "kb-card")
        return filled
