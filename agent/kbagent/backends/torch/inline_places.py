"""Lines of the file that `load_inline` writes, as lines of the candidate that holds their text."""

from difflib import SequenceMatcher
from pathlib import Path

from kbtool.files import read_text

WRITTEN_FILE = "cuda.cu"


def place_in_candidate(place: str, name: str, source: str) -> str | None:
    """Nothing for a place in another file, or for a line that the candidate computes rather than holds."""
    file, _, line = place.rpartition(":")
    if Path(file).name != WRITTEN_FILE or not line.isdigit() or not Path(file).is_file():
        return None
    written, held = ([each.strip() for each in text.split("\n")] for text in (read_text(Path(file)), source))
    for run in SequenceMatcher(None, written, held, autojunk=False).get_matching_blocks():
        if run.a < int(line) <= run.a + run.size:
            return f"{name}:{int(line) - run.a + run.b}"
    return None
