"""What a brief says of the leading attempt's profile."""

from kbagent.outcome import Profiled
from kbagent.trials.folder import Trial
from kbtool.profiles.names import function_name
from kbtool.profiles.report import KernelReport
from kbtool.profiles.summary import bottleneck_sentence, headroom_sentence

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
    for finding in report.findings[:SHOWN_FINDINGS]:
        because = ", ".join(reading.partition(" (")[0] for reading in finding.because[:SHOWN_READINGS])
        place = f" at {finding.source_line}" if finding.source_line else ""
        lines.append(f"- {finding.id} ({finding.certainty}, up to {finding.score:.0%} of the time){place}: {because}")
    if not (report.findings or report.limit or profiled.is_library):
        lines.append("No known pitfall applies to this kernel.")
    return list(filter(None, lines))
