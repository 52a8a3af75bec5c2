"""The attempts as an SVG file that needs no style sheet: a bar each, as long as its speedup."""

from kbagent.trials.folder import Attempt, Trial
from kbtool.wording import number

WIDTH, ROW, TOP, LEFT, BAR_ROOM = 760, 28, 44, 170, 350
_COLOURS = {"original": "#6e7781", "faster": "#1a7f37", "no-clear-change": "#afb8c1", "slower": "#d4a72c"}


def _row(attempt: Attempt, longest: float, *, is_best: bool) -> str:
    y, words = TOP + ROW * attempt.number, attempt.verdict.replace("-", " ")
    label = f"Round {attempt.round}, attempt {attempt.number}" if attempt.number else "Start"
    row = f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{label}</text>'
    if not (attempt.speedup and attempt.time_us):
        return f'{row}<text x="{LEFT + 6}" y="{y + 15}" fill="#cf222e">{words}</text>'
    width, weight = max(1, BAR_ROOM * attempt.speedup / longest), "bold" if is_best else "normal"
    return (
        f'{row}<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="20" rx="2" fill="{_COLOURS[attempt.verdict]}"/>'
        f'<text x="{LEFT + width + 6:.1f}" y="{y + 15}" font-weight="{weight}">'
        f"{attempt.speedup:.2f}×, {number(attempt.time_us)} µs, {'best' if is_best else words}</text>"
    )


def chart(trial: Trial) -> str:
    attempts = trial.state.attempts
    longest, height = max(each.speedup or 1 for each in attempts), TOP + ROW * len(attempts) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="26" font-size="15" font-weight="bold">Speedup over the original</text>',
        f'<path d="M{LEFT} {TOP - 4}V{height - 12}" stroke="#6e7781"/>',
        *(_row(each, longest, is_best=each is trial.best) for each in attempts),
        "</svg>\n",
    ]
    return "\n".join(lines)
