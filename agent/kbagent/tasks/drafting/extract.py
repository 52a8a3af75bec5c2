"""One kernel and what it uses, without the host code and standard headers that NVRTC refuses."""

import re
from pathlib import Path

from kbagent.tasks.drafting.source import Item, read_items
from kbtool.files import read_text

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)
_DEVICE_HEADER = re.compile(
    r"cuda_(fp\d+|bf16|pipeline\w*|awbarrier\w*)\.h|mma\.h|cuComplex\.h|math_constants\.h"
    r"|cooperative_groups.*|cuda/.*|cub/(block|warp|thread)/.*"
)
# What device code commonly takes from the standard headers.
_STAND_INS = {
    **{
        f"{sign}int{bits}_t": f"typedef {'unsigned' if sign else 'signed'} {base} {sign}int{bits}_t;"
        for sign in ("", "u")
        for bits, base in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
    },
    "uint": "typedef unsigned int uint;",
    "uintptr_t": "typedef unsigned long uintptr_t;",
    **{
        name: f"#ifndef {name}\n#define {name} {value}\n#endif"
        for name, value in {
            "FLT_MAX": "3.402823466e+38f",
            "FLT_MIN": "1.175494351e-38f",
            "FLT_EPSILON": "1.192092896e-07f",
            "DBL_MAX": "1.7976931348623157e+308",
            "INT_MAX": "2147483647",
            "INT_MIN": "(-2147483647 - 1)",
            "UINT_MAX": "4294967295u",
            "INFINITY": "__int_as_float(0x7f800000)",
            "NAN": "__int_as_float(0x7fffffff)",
            "M_PI": "3.14159265358979323846",
            "M_SQRT1_2": "0.70710678118654752440",
            "M_2_SQRTPI": "1.12837916709551257390",
        }.items()
    },
}
_WORD = re.compile(r"[A-Za-z_]\w*")
_NOT_NAMES = set("const constexpr static struct class enum union unsigned int long float double char template".split())


def read_with_headers(path: Path, seen: set[Path]) -> list[Item]:
    """The file's own headers are written in, since a task has one source file."""
    seen.add(path.resolve())
    items = []
    for item in read_items(read_text(path)):
        match = _INCLUDE.search(item.text) if re.match(r"\s*#\s*include", item.code) else None
        if not (match and match[1] == '"' and (header := path.parent / match[2]).is_file()):
            items.append(item)
        elif header.resolve() not in seen:
            items += read_with_headers(header, seen)
    return items


def _declared(item: Item) -> set[str]:
    if match := re.match(r"\s*#\s*define\s+(\w+)", item.code):
        return {match[1]}
    if item.function:
        return {item.function[1]}
    names = re.findall(r"\b(?:struct|class|union|enum(?:\s+class)?)\s+(\w+)", item.head)
    outer = item.code if "enum" in item.head.split() else item.head + item.code.rpartition("}")[2]
    return {*names, *re.findall(r"([A-Za-z_]\w*)\s*(?=[=;,\[}])", outer)} - _NOT_NAMES


def _is_always_kept(item: Item) -> bool:
    if re.match(r"\s*#\s*include", item.code):
        match = _INCLUDE.search(item.text)
        return bool(match and _DEVICE_HEADER.fullmatch(match[2]))
    if match := re.match(r"\s*(?:using\s+namespace|namespace\s+\w+\s*=)\s*(\w+)", item.code):
        return match[1] not in ("std", "thrust", "at", "torch")
    is_operator = item.function and item.function[1].startswith("operator") and "__device__" in item.head
    return bool(item.is_frame or is_operator or re.match(r"\s*#\s*(if|el|endif|undef)", item.code))


def _is_host(item: Item, markers: set[str]) -> bool:
    words = set(_WORD.findall(item.head))
    if item.function:
        return not markers & words
    is_type = words & {"typedef", "using", "struct", "class", "union", "enum", "const", "define"}
    return not (is_type or markers & words)


def _without_empty_scopes(items: list[Item]) -> list[Item]:
    left: list[Item] = []
    used = {word for item in items if not item.is_frame for word in _WORD.findall(item.code)}
    for item in items:
        closes = item.is_frame and "}" in item.code and left[-1].is_frame and "{" in left[-1].code
        if closes and not used.intersection(_WORD.findall(left[-1].scope)):
            left.pop()
        else:
            left.append(item)
    return left


def device_items(items: list[Item], kernel: Item) -> list[Item]:
    markers = {"__device__", "__constant__", "__shared__", "constexpr"}
    markers |= {
        name for each in items if re.match(r"(?s)\s*#\s*define.*__device__", each.code) for name in _declared(each)
    }
    kept = {at for at, item in enumerate(items) if item is kernel or _is_always_kept(item)}
    left = {at: _declared(item) for at, item in enumerate(items) if at not in kept and not _is_host(item, markers)}
    added = kept
    while used := {word for at in added for word in _WORD.findall(items[at].code)}:
        added = {at for at, names in left.items() if at not in kept and names & used}
        kept |= added
    return _without_empty_scopes([items[at] for at in sorted(kept)])


def device_source(items: list[Item]) -> str:
    code = "\n".join(item.code for item in items)
    words = set(_WORD.findall(code)) - {name for item in items for name in _declared(item) if not item.function}
    lines = [text for name, text in _STAND_INS.items() if name in words]
    if words & {"half", "__half", "half2", "__half2"} and not any("cuda_fp16.h" in item.text for item in items):
        lines.append("#include <cuda_fp16.h>")
    text = "".join(item.text if item.text.startswith("\n") else f"\n{item.text}" for item in items)
    return re.sub(r"\n{3,}", "\n\n", "\n".join([*lines, text])).strip() + "\n"
