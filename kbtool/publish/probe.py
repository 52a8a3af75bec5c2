"""A probe's page: what was run, what came out on each card, and how to run it again."""

from kbtool.compiled.catalog import nearest_first
from kbtool.evidence.record import Record
from kbtool.evidence.rows_view import experiment_table
from kbtool.evidence.store import Evidence
from kbtool.files import is_inside, read_text
from kbtool.publish import labels, markup
from kbtool.publish.article import repeat_command
from kbtool.publish.chart import Bar, chart
from kbtool.publish.evidence import card_titles, claims_table, records, time_chart
from kbtool.publish.library import Article, Library
from kbtool.wording import counted

PROBES_PAGE = "probes/index.md"


def _claims(evidence: Evidence) -> str:
    rows = []
    for name, claim in evidence.probe.spec.claims.items():
        test = markup.span(f"{markup.code(claim.expr)} on {markup.text(', '.join(claim.cards))}", "kb-note")
        rows.append((evidence, name, f"**{markup.with_code(claim.says.strip())}**{{#claim-{name}}}<br>{test}"))
    return claims_table(rows)


def _values(library: Library, evidence: Evidence) -> str:
    runs = nearest_first(library.catalog.runs.get(evidence.probe.name, []), None)
    titles = card_titles(run.card for run in runs)
    rows = [
        [
            f"`{name}`{{#value-{name}}}",
            *(markup.with_code(run.shown.get(name, "")) for run in runs),
            markup.span(markup.code(value.expr), "kb-note"),
        ]
        for name, value in evidence.probe.spec.values.items()
    ]
    table = markup.table([["Value", *(titles[run.card] for run in runs), "From"], *rows], "l" + "r" * len(runs))
    return markup.box("kb-values", table, searched=False)


def _experiment(evidence: Evidence, name: str, runs: list[Record]) -> str:
    rows = [(row.label, record, row) for record in runs for row in record.rows if row.experiment == name]
    runs = [record for record in runs if any(record is each for _, each, _ in rows)]
    charts = [time_chart(rows)]
    for reading in dict.fromkeys(key for _, _, row in rows for key in row.readings):
        bars = [
            Bar(label, each.card.name, v, v, v)
            for label, each, row in rows
            if (v := row.readings.get(reading)) is not None
        ]
        if len(bars) > 1 and min(bar.value for bar in bars) >= 0:
            charts.append(chart(bars, [record.card.name for record in runs], "", reading))
    tables = []
    for record in runs:
        cells = [[markup.text(cell) for cell in line] for line in experiment_table(evidence.probe.spec, record, name)]
        table = markup.table(cells, "l" + "r" * len(cells[0]))
        tables.append(markup.folded(f"Rows on {record.card.name}", markup.box("kb-rows", table)))
    return markup.blocks(f"### {markup.text(name)} {{#experiment-{name}}}", *charts, *tables) if rows else ""


def _records(evidence: Evidence) -> str:
    rows = [
        [markup.text(cell) for cell in (each.card.name, each.date[:10], each.driver, each.compiler, note)]
        for found, state in ((records(evidence), "current"), (evidence.stale.values(), "stale, not used"))
        for each in found
        for note in [f"{state}; the GPU was shared" if each.shared_gpu else state]
    ]
    return markup.table([["Card", "Date", "Driver", "Compiler", "State"], *rows])


def _source(evidence: Evidence) -> list[str]:
    files, spec = dict(sorted(evidence.probe.sources.items())), evidence.probe.folder / "probe.yaml"
    if is_inside(spec, evidence.probe.folder):
        files[spec.name] = read_text(spec)
    languages = {"cu": "cuda", "py": "python", "yaml": "yaml"}
    return [markup.folded(name, markup.fence(text, languages[name.rpartition(".")[2]])) for name, text in files.items()]


def probe_page(library: Library, evidence: Evidence, users: list[Article]) -> str:
    name, spec, runs = evidence.probe.name, evidence.probe.spec, records(evidence)
    facts = [
        labels.level("measured") if runs else markup.span("no current record", "kb-level kb-anecdotal"),
        markup.span("probe", "kb-type"),
        markup.span(labels.scope(spec.requires_sm), "kb-scope"),
        markup.span(markup.text(" and ".join(record.card.name for record in runs)), "kb-note"),
    ]
    return markup.document(
        library.probe_paths[name],
        spec.title,
        markup.box("kb-facts", " ".join(facts), searched=False),
        markup.with_code(spec.summary.strip()),
        markup.fence(library.catalog.probe_commands([name])[0], "bash"),
        markup.section("Results", *(_experiment(evidence, each, runs) for each in spec.experiments)),
        markup.section("Claims", _claims(evidence)),
        markup.section("Values", _values(library, evidence)),
        markup.section("Records", _records(evidence)),
        markup.section("Source", *_source(evidence)),
        markup.section("Used by", labels.listing(users)),
        search={"boost": 0.5},  # the page that explains a result is the better answer
    )


def probes_page(library: Library) -> str:
    rows = []
    for name, evidence in library.source.store.probes.items():
        spec = evidence.probe.spec
        holding = sum(library.source.store.holds(f"{name}.{claim}") for claim in spec.claims)
        title = markup.link(markup.with_code(spec.title), library.probe_paths[name])
        cards = ", ".join(card_titles(record.card.name for record in records(evidence)).values())
        summary = markup.span(markup.with_code(spec.summary), "kb-note")
        rows.append([f"{title}<br>{summary}", f"{holding}&nbsp;of&nbsp;{len(spec.claims)}", cards or "none"])
    lead = (
        f"Every measured value on this site comes from one of {counted(len(rows), 'probe')}. To run them on your GPU:"
    )
    table = markup.table([["Probe", "Claims that hold", "Records"], *rows])
    return markup.document(
        PROBES_PAGE, "Probes", lead, repeat_command("--all"), table, hide=["toc"], search={"exclude": True}
    )
