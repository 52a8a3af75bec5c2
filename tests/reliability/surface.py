"""What programs can rely on: commands, flags, JSON fields and MCP tools, each with its type.

At a release, `python -m tests.reliability.surface` adds today's to released.json. It never takes one out.
"""

import asyncio
import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

import typer.main

from kbagent.mcp_server import make_server
from kbtool.cli import make_app
from tests.command_line import kbtool
from tests.little_wiki import LittleWiki

RELEASED = Path(__file__).with_name("released.json")
PROFILE = Path(__file__).parents[1] / "profiles/fixtures/details.txt"
FILES = {
    "app/task.yaml": "kind: project\nfiles: [k.sh]\ncheck: sh k.sh\nbenchmark: sh k.sh\n",
    "app/k.sh": "echo 100 us\n",
    "k.sh": "echo 50 us\n",
    "k.cu": "__global__ void k(float* x, int n) { if (threadIdx.x < n) x[threadIdx.x] *= 2; }\n",
    "wiki/broken.md": "---\ntype: [\n---\n",
    "wiki/questions.yaml": (
        "questions:\n- {query: copy is slow, answers: [narrow]}\n- {query: zebra, answers: [narrow]}\n"
    ),
    "patterns.yaml": "patterns:\n- {id: a, name: A, description: Some words.}\n",
    "profile.txt": PROFILE.read_text(),
}
# The other trial steps print the same brief, and `analyze` and `check` the models of their MCP tools.
RUNS = (
    "query copy --model none",
    "show narrow",
    "lint",
    "build --no-index",
    "eval --model none",
    "diagnose profile.txt --baseline profile.txt --wiki bundled",
    "occupancy --arch sm90 --block 128 --regs 32",
    "probe --list",
    "probe --stored copy",
    "skill",
    "new task k.cu",
    "trial start app",
    "trial submit k.sh",
    "trial finish",
    "optimize app --rounds 1",
    "init other",
    "import patterns.yaml",
    "new pitfall a",
    "new probe b",
    "new kernel c.py",
)
_NAMED_BY_CONTENT = ("metrics", "values", "params", "sweep", "counters", "readings")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def commands(command=None, name="kbtool"):
    """Each command that runs, by its whole name."""
    command = command or typer.main.get_command(make_app())
    if not hasattr(command, "commands"):
        yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {word}")


def _flags(command):
    for each in command.params:
        yield from (*each.opts, *each.secondary_opts)
        shown = (each.get_help_record(command.context_class(command)) or [""])[0]
        if choices := re.search(r"[<\[]([\w-]+(?:\|[\w-]+)+)", shown):
            yield from (f"{each.opts[0]}={choice}" for choice in choices[1].split("|"))
        if not each.required:
            yield f"{each.opts[0]}?"


def _printed(value, path=""):
    if value is not None and path:
        yield f"{path}:{_TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from _printed(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(_NAMED_BY_CONTENT):
        for key, item in value.items():
            yield from _printed(item, f"{path}.{key}") if item is not None else [f"{path}.{key}"]


def _declared(schema, root, path=""):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if path and schema.get("type", "null") != "null":
        yield f"{path}:{schema['type']}"
    for each in schema.get("anyOf", ()):
        yield from _declared(each, root, path)
    if "items" in schema:
        yield from _declared(schema["items"], root, f"{path}[]")
    for key, each in schema.get("properties", {}).items():
        yield from _declared(each, root, f"{path}.{key}")


def surface(folder):
    found = {name: set(_flags(command)) for name, command in commands()}
    wiki = LittleWiki(folder)
    for name, text in FILES.items():
        wiki.write(name, text)
    for tool in asyncio.run(make_server(wiki.root, counters=False).list_tools()):
        given = tool.input_schema
        optional = {f".{name}?" for name in given["properties"] if name not in given.get("required", ())}
        found[f"MCP {tool.name} takes"] = {*_declared(given, given), *optional}
        found[f"MCP {tool.name} gives"] = set(_declared(tool.output_schema, tool.output_schema))
    with contextlib.chdir(folder):
        for line in RUNS:
            ran = kbtool(*line.split(), "--json")
            assert ran.out, f"{line}: {ran.err}"
            found[f"JSON {line}"] = set(_printed(json.loads(ran.out)))
    return found


def released():
    return {name: set(words.split()) for name, words in json.loads(RELEASED.read_text()).items()}


def removed(before, now):
    """A field that was null where it was recorded may have any type now."""
    now = {name: words | {word.partition(":")[0] for word in words} for name, words in now.items()}
    lost = {name: sorted(words - now[name]) if name in now else ["all of it"] for name, words in before.items()}
    return {name: words for name, words in lost.items() if words}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(KBTOOL_CACHE=f"{scratch}/.cache", KBTOOL_DATA=f"{scratch}/.data", KBTOOL_WIKI="")
        before, now = released(), surface(Path(scratch))
    both = {name: " ".join(sorted(before.get(name, set()) | now.get(name, set()))) for name in sorted(before | now)}
    RELEASED.write_text(json.dumps(both, indent=0) + "\n")
