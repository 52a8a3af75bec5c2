"""What a brief says of the profiles of the leading attempt, and of one that lost to it."""

from kbagent.outcome import Profiled
from kbagent.trials.advice import Advice
from kbagent.trials.brief_readings import changed_readings
from kbagent.trials.folder import Attempt, Trial
from kbtool.profiles.names import function_name
from kbtool.profiles.report import Finding, KernelReport
from kbtool.profiles.summary import bottleneck_sentence, headroom_sentence, stall_sentence

SHOWN_FINDINGS = 3
SHOWN_READINGS = 4
MOSTLY_LIBRARY_PCT = 50
NO_PROFILE = "No kernel was profiled, so nothing is known of where the time goes."


def _kernel_sentence(trial: Trial, profiled: Profiled) -> str:
    text = f"Diagnosed: {function_name(profiled.name)} of attempt {trial.lead.number}"
    if profiled.is_library:
        text += ", which is a library's kernel, since the attempt launches none of its own"
    if profiled.share_pct is not None and round(profiled.share_pct) < 100:
        text += f", with {profiled.share_pct:.0f}% of the GPU time"
    return f"{text}."


def _library_sentence(profiled: Profiled) -> str:
    library_pct = sum(profiled.library_pct.values())
    if profiled.is_library or library_pct < MOSTLY_LIBRARY_PCT:
        return ""
    longest = max(profiled.library_pct, key=profiled.library_pct.__getitem__)
    return (
        f"Library kernels, above all {longest}, take {library_pct:.0f}% of the GPU time. While they stay, the rest"
        f" can make the attempt at most {100 / library_pct:.2f}× as fast."
    )


def _finding_line(finding: Finding) -> str:
    because = ", ".join(reading.partition(" (")[0] for reading in finding.because[:SHOWN_READINGS])
    place = f" at {finding.source_line}" if finding.source_line else ""
    return f"- {finding.id} ({finding.certainty}, up to {finding.score:.0%} of the time){place}: {because}"


def loss_lines(loser: Attempt, of_loser: Advice, lead: Attempt, of_lead: Advice) -> list[str]:
    """What the profile of an attempt that did not win shows, beside that of the attempt that still leads."""
    if not (of_loser.report and of_lead.report):
        return []
    changes = changed_readings(of_lead.metrics, of_loser.metrics)
    known = {each.id for each in of_lead.report.findings}
    new_findings = [each for each in of_loser.report.findings if each.id not in known][:SHOWN_FINDINGS]
    if not (changes or new_findings or of_loser.report.unit):
        return []
    parts = [
        f"From attempt {lead.number} to attempt {loser.number}, which did not win:",
        f"{'; '.join(changes) or 'no total or resource changed much'}.",
        bottleneck_sentence(of_loser.report),
        stall_sentence(of_loser.report),
    ]
    return [" ".join(filter(None, parts)), *map(_finding_line, new_findings)]


def diagnosis_lines(trial: Trial, report: KernelReport) -> list[str]:
    """Which kernel was diagnosed, what binds it, and the findings, or that there are none."""
    profiled = trial.lead.outcome.profiled
    assert profiled
    lines = [
        _kernel_sentence(trial, profiled),
        _library_sentence(profiled),
        bottleneck_sentence(report) or "Bottleneck: unknown.",
        headroom_sentence(report),
    ]
    lines += map(_finding_line, report.findings[:SHOWN_FINDINGS])
    if not (report.findings or report.limit or profiled.is_library):
        lines.append("No known pitfall applies to this kernel.")
    return list(filter(None, lines))
