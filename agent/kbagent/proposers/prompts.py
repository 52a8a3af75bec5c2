"""What a model or a command is asked. A missing value is an error, and values are never read as templates."""

import re
from pathlib import Path
from string import Template

from kbagent.proposers.directions import Direction
from kbagent.tasks.spec import Files
from kbagent.trials.brief import Brief
from kbagent.trials.folder import Attempt, Trial

_RULES = Template("""\
You are making GPU code faster, one change a round. Each candidate is compiled, checked against the original's \
results, and timed. Only one that is right at every size and faster beyond the noise is kept.

$brief

$request

Reply in this form, with the whole text of each file that you change, never a diff or an excerpt:

Change: what you changed, in one sentence
${pitfalls}File: $first_file
```
the whole file
```
""")
_PITFALLS = "Pitfalls: the ids of the pages above that it follows, or none\n"
_CHANGE = Template("""\
# $heading

$files

$request""")
_BEST_CHANGE = "Make the one change that should gain most, and that was not tried yet."
_MEND_OR_CHANGE = Template("""\
# Attempt $number, which was rejected

$files

Mend it if its change is sound, and give every file that then differs from the best. Otherwise make another change to \
the best.""")
_REPAIR = Template("""\
# Attempt $number does not compile

$errors

$files

Mend these errors, and keep the change that it tries: $note""")
_AGAIN = Template("""\
$prompt
Your last reply could not be used: $problem. Reply again, in the form above.
""")


def _listing(files: Files) -> str:
    def block(name: str, text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"File: {name}\n{fence}{Path(name).suffix[1:]}\n{text.rstrip()}\n{fence}"

    return "\n\n".join(block(name, text) for name, text in files.items())


def _errors(attempt: Attempt, files: Files) -> str:
    """With the text of each line, since models count lines badly."""
    found = []
    for error in attempt.outcome.errors:
        place = ":".join(str(part) for part in (error.file, error.line) if part)
        found.append(f"- {place or 'no line'} ({error.kind}): {error.message}")
        texts = [text for name, text in files.items() if Path(name).name == Path(error.file or "").name]
        if error.line and len(texts) == 1:
            found += [f"    {line.strip()}" for line in texts[0].split("\n")[error.line - 1 : error.line]]
    return "\n".join(found) or attempt.outcome.message


def _open_request(trial: Trial, base: Attempt) -> str:
    """A rejection names lines and outputs of a source that a reader with no history has not seen."""
    last = trial.state.attempts[-1]
    if last.verdict != "rejected" or last.parent != base.number:
        return _BEST_CHANGE
    before = trial.files(base.number)
    changed = {name: text for name, text in trial.files(last.number).items() if text != before.get(name)}
    return _MEND_OR_CHANGE.substitute(number=last.number, files=_listing(changed))


def write_prompt(trial: Trial, brief: Brief, direction: Direction) -> str:
    """Asks for a repair or a change. It stands alone: no history is needed."""
    base = direction.base
    files = trial.files(base.number)
    if base.verdict == "compile-error":
        errors, note = _errors(base, files), base.note or "not stated"
        request = _REPAIR.substitute(number=base.number, errors=errors, files=_listing(files), note=note)
    else:
        heading = "The best so far" if base is trial.best else f"Attempt {base.number}, to be improved"
        request = direction.request or _open_request(trial, base)
        request = _CHANGE.substitute(heading=heading, files=_listing(files), request=request)
        request = f"{brief.recipe_source}\n\n{request}".lstrip()
    pitfalls = "" if trial.state.settings.is_plain else _PITFALLS
    return _RULES.substitute(brief=brief.text, request=request, pitfalls=pitfalls, first_file=next(iter(files)))


def ask_again(prompt: str, problem: str) -> str:
    return _AGAIN.substitute(prompt=prompt, problem=problem)
