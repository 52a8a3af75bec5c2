import json
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from kbtool.files import bundled_folder
from tests.command_line import kbtool
from tests.little_wiki import FILES, PAGE, SPEC, VOCABULARY, LittleWiki

KINDS = {PAGE: "page", SPEC: "probe", VOCABULARY: "vocabulary"}


@cache
def validator(kind):
    schema = json.loads(kbtool("schema", kind, *["--wiki", "bundled"] * (kind == "page")).out)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def loaded(text):
    return yaml.load(text.split("\n---\n")[0], getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@pytest.mark.parametrize(
    ("kind", "files"),
    [("page", "wiki/**/*.md"), ("probe", "probes/*/probe.yaml"), ("vocabulary", "wiki/vocabulary.yaml")],
)
def test_all_that_is_bundled_validates(kind, files):
    paths = list(bundled_folder().glob(files))
    assert paths
    assert [path for path in paths if not validator(kind).is_valid(loaded(path.read_text(encoding="utf-8")))] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "right"),
    [
        (PAGE, "evidence_level: measured", "Evidence-Level: Measured", True),
        (PAGE, "type: pitfall", "TYPE: Pitfall\ntags: [a]\nrequires_sm: 9.0\nasked_as:", True),
        (PAGE, "[narrow-access]", "Scalar_Loads, memory bound", True),
        (PAGE, "title: Narrow loads", "title: 64\nsources: https://example.org", True),
        (PAGE, "title: Narrow loads", "title: a\nsources: {Title: a, URL: 'https://example.org'}", True),
        (PAGE, "title: Narrow loads\n", "", False),
        (PAGE, "bottlenecks: [narrow-access]\n", "", False),
        (PAGE, "[narrow-access]", "[narow-access]", False),
        (PAGE, "type: pitfall", "Type: pitfal", False),
        (PAGE, "type: pitfall", "type: api-definition", False),
        (PAGE, "level: measured", "level: proven", False),
        (PAGE, "claims:", "claim:", False),
        (PAGE, "title: Narrow loads", "title: a\nremedies: [pray]", False),
        (PAGE, "title: Narrow loads", "title: a\nsources: [a book]", False),
        (PAGE, "title: Narrow loads", "title: a\nerrors: [{error: text}]", False),
        (SPEC, "bytes: 8 * n", "bytes: 8192\n    tolerance: 1e-5", True),
        (SPEC, "[1, 4]}", "[1, 4], depth: 2}\n        profile: 'yes'\n        options: -G", True),
        (SPEC, "cards: [sm90]", "cards: sm90", True),
        (SPEC, "cards: [sm90]", "cards: []", False),
        (SPEC, "role: in", "role: input", False),
        (SPEC, "bytes: 8 * n", "tolerance: 2", False),
        (SPEC, "block: 256", "block: [1, 1, 1, 1]", False),
        (SPEC, "block: 256", "blocks: 256", False),
        (SPEC, "block: 256", "block: 256, num_warps: 4", False),
        (SPEC, "  gain:", "  the-gain:", False),
        (SPEC, "sweep:", "backend: triton\n        sweeps:", False),
        (VOCABULARY, "operators:\n  elementwise: [pointwise]", "Operators: elementwise, scan", True),
        (VOCABULARY, "[memory-bound]", "memory-bound", True),
        (VOCABULARY, "operators:", "extends: Bundled\noperators:", True),
        (VOCABULARY, "operators:", "extends: theirs\noperators:", False),
        (VOCABULARY, "aliases:", "alias:", False),
    ],
)
def test_the_schema_and_lint_agree(tmp_path, file, old, new, right):
    assert old in FILES[file]
    LittleWiki(tmp_path)
    (tmp_path / file).write_text(text := FILES[file].replace(old, new), encoding="utf-8")
    problems = json.loads(kbtool("lint", "--wiki", tmp_path, "--json").out)["problems"]
    misread = [each for each in problems if each["rule"] in ("schema", "probe-spec", "unknown-vocabulary")]
    assert (validator(KINDS[file]).is_valid(loaded(text)), not misread) == (right, right)


def test_init_points_editors_at_schemas_that_fit_its_files(project):
    for schema, files in json.loads(Path(".vscode/settings.json").read_text())["yaml.schemas"].items():
        [path] = project.glob(files)
        Draft7Validator(json.loads(Path(schema).read_text())).validate(loaded(text := path.read_text()))
        if path.suffix == ".yaml":
            assert (path.parent / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]).samefile(schema)


def test_a_new_word_is_offered_after_write(project):
    Path("wiki/vocabulary.yaml").write_text("languages: [c++]\n")
    kbtool("schema", "write")
    schema = json.loads(Path(".kbtool/page.schema.json").read_text())
    assert '"enum": ["c++"]' in json.dumps(schema["properties"]["languages"])
    page = {"type": "skill", "title": "a", "evidence_level": "spec"}
    assert [Draft7Validator(schema).is_valid(page | {"languages": word}) for word in ("C++", "cc")] == [True, False]
