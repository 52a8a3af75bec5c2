"""How well search answers a wiki's own questions. They are never indexed."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from kbtool.compiled.catalog import Catalog, Hit
from kbtool.documents import parse_yaml
from kbtool.errors import KbError
from kbtool.files import read_text
from kbtool.pages.schema import Texts
from kbtool.spec.experiment import Strict

QUESTIONS_FILE = "questions.yaml"


class Question(Strict):
    """A query, and the ids of the pages that answer it."""

    query: str
    arch: str | None = None
    answers: Texts = Field(min_length=1)
    source: str | None = None


class Questions(Strict):
    """What questions.yaml holds: queries with their answers, and queries that should get no hits."""

    questions: list[Question] = Field(min_length=1)
    off_topic: Texts = []


class Miss(BaseModel):
    """A question that search got wrong, with the pages that it should have found and those it did."""

    query: str
    wanted: list[str]
    got: list[str]


class Scores(BaseModel):
    """The result of `kbtool eval`."""

    questions: int
    hit_at_1: float
    hit_at_5: float
    off_topic: int
    off_topic_unanswered: float
    misses: list[Miss]


def read_questions(path: Path, catalog: Catalog) -> Questions:
    if not path.exists():
        raise KbError(f"There is no {path}. Write one: `questions:`, a list of {{query, answers}} with page ids.")
    document = parse_yaml(read_text(path), str(path))
    asked = document.validate(Questions, "schema") if document.readable else None
    for at, question in enumerate(asked.questions if asked else ()):
        for id in set(question.answers) - catalog.by_id.keys():
            problem = document.problem("schema", f"There is no page '{id}'. Correct it.", "questions", at)
            document.problems.append(problem)
    if document.problems or not asked:
        raise KbError("\n".join(f"{each.path}:{each.line}: {each.message}" for each in document.problems))
    return asked


def score(asked: Questions, query: Callable[[str, str | None], Sequence[Hit]]) -> Scores:
    first = 0
    misses, answered = [], []
    for question in asked.questions:
        got = [hit.id for hit in query(question.query, question.arch)[:5]]
        first += bool(got) and got[0] in question.answers
        if not set(got) & set(question.answers):
            misses.append(Miss(query=question.query, wanted=question.answers, got=got))
    for text in asked.off_topic:
        got = [hit.id for hit in query(text, None)]
        if got:
            answered.append(Miss(query=text, wanted=[], got=got))
    count = len(asked.questions)
    return Scores(
        questions=count,
        hit_at_1=first / count,
        hit_at_5=1 - len(misses) / count,
        off_topic=len(asked.off_topic),
        off_topic_unanswered=1 - len(answered) / max(1, len(asked.off_topic)),
        misses=misses + answered,
    )
