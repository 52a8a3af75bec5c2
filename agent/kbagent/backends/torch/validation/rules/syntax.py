"""The file is Python."""

from kbagent.backends.torch.validation.finding import Violation


def explain(source: str, error: Exception) -> Violation:
    line = None
    if "\0" in source:
        line = source.count("\n", 0, source.index("\0")) + 1
        message = "The file holds a NUL byte, as UTF-16 text and binary files do. Save it as UTF-8 text."
    elif isinstance(error, SyntaxError):
        line = error.lineno
        fenced = (error.text or "").lstrip().startswith("```")
        advice = "Remove the Markdown fence." if fenced else "Correct that line, and submit the whole file."
        message = f"Python cannot read the file: {error.msg.rstrip('.')}. {advice}"
    elif isinstance(error, ValueError):
        message = "The file holds characters that are not valid Unicode. Save it as UTF-8 text."
    else:
        message = "An expression is nested too deeply to be read. Split it into several statements."
    return Violation(line=line, rule="syntax", severity="error", message=message, page="triton-module-incomplete")
