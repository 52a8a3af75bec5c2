"""A kernel's name and parameters, with its template, typedefs and macros worked out."""

import re
from dataclasses import dataclass
from typing import cast

from kbagent.tasks.drafting.source import Item, enclosed, split
from kbtool import expressions
from kbtool.errors import KbError
from kbtool.spec.experiment import Dtype

TEMPLATE_NUMBER = 32  # where no launch in the file gives one: it suits a tile, and is a warp
MAX_ALIAS_DEPTH = 8

_QUALIFIERS = re.compile(r"\b(const|volatile|__restrict__|__restrict|restrict|__grid_constant__|signed)\b|std::")
_DTYPES = {
    name: cast(Dtype, dtype)
    for dtype, names in {
        "float32": "float",
        "float64": "double",
        "float16": "half, __half",
        "bfloat16": "__nv_bfloat16, nv_bfloat16",
        "int8": "char, int8_t",
        "uint8": "unsigned char, uchar, uint8_t, bool",
        "int32": "int, int32_t",
        "uint32": "unsigned, unsigned int, uint, uint32_t",
        "int64": "long, long int, long long, long long int, int64_t, ptrdiff_t",
        "uint64": "unsigned long, unsigned long long, unsigned long long int, uint64_t, size_t",
    }.items()
    for name in names.split(", ")
}
SCALARS = {"int32": "int", "uint32": "int", "int64": "long", "uint64": "long", "float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel, with its type resolved."""

    name: str
    dtype: Dtype
    is_pointer: bool
    is_const: bool
    width: int = 1
    """4 for a float4."""
    is_bool: bool = False


@dataclass(frozen=True)
class Signature:
    """All that a launch must give a kernel: its name, parameters and device variables."""

    name: str
    """As a launch names it, with its namespace and template arguments."""
    parameters: list[Parameter]
    symbols: list[tuple[Parameter, int]]
    """Device variables that the host fills, each with its length."""
    aliases: dict[str, str]

    def number(self, text: str) -> int | None:
        """The value of a constant expression."""
        plain = re.sub(r"(?<=\d)[uUlL]+\b", "", _expand(text, self.aliases)).replace("/", "//")
        try:
            value = expressions.evaluate(plain.strip(), {})
        except KbError:
            return None
        return value if isinstance(value, int) and value > 0 else None


def _expand(text: str, aliases: dict[str, str]) -> str:
    for _ in range(MAX_ALIAS_DEPTH):
        text = re.sub(r"\b[A-Za-z_]\w*", lambda match: aliases.get(match[0], match[0]), text)[:10_000]
    return text


def _aliases(items: list[Item]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        for pattern in (
            r"#\s*define\s+(?P<name>\w+)[ \t]+(?P<value>.*)",
            r"typedef\s+(?P<value>[^{]+?)\s*\b(?P<name>\w+)\s*;",
            r"using\s+(?P<name>\w+)\s*=(?P<value>.+);",
            r"(?:static\s+)?const(?:expr)?\s[\w\s]*?\b(?P<name>\w+)\s*=(?P<value>[^,]+);",
        ):
            if match := re.fullmatch(pattern, item.code.strip()):
                found.setdefault(match["name"], f"({match['value']})" if "const" in pattern else match["value"].strip())
    return found


def _template_arguments(kernel: Item, name: str, items: list[Item], aliases: dict[str, str]) -> dict[str, str]:
    """Those of a launch in the file where they are constants, else the defaults, else a guess."""
    launch = re.search(rf"\b{name}\s*<([^<>;]+)>\s*<<<", "\n".join(item.code for item in items))
    given, found = split(launch[1]) if launch else [], {}
    for at, text in enumerate(split(kernel.template)):
        declared, _, default = text.partition("=")
        kind, *_, own = ["", *declared.split()][-2:]
        guess = {"typename": "float", "class": "float", "bool": "false"}.get(kind, str(TEMPLATE_NUMBER))
        value = _expand(given[at], aliases).strip() if at < len(given) else ""
        is_known = value in _DTYPES or re.fullmatch(r"true|false|[\d\s()*+/-]+", value)
        found[own] = re.sub(r"^\(\s*(\d+)\s*\)$", r"\1", value) if is_known else default.strip() or guess
    return found


def _parameter(text: str, aliases: dict[str, str]) -> Parameter:
    match = re.fullmatch(r"(.*\W)(\w+)\s*(\[[^\]]*\])?\s*", text.partition("=")[0], re.DOTALL)
    if not match:
        raise KbError(f"The parameter `{' '.join(text.split())}` has no name, or a form that a task cannot pass.")
    full = _expand(match[1], aliases) + "*" * bool(match[3])
    base, width = " ".join(_QUALIFIERS.sub("", full).replace("*", " ").split()), 1
    if base not in _DTYPES and (vector := re.fullmatch(r"(.+)([234])", base)):
        base, width = vector[1], int(vector[2])
    dtype, stars = _DTYPES.get(base), full.count("*")
    if not dtype or stars > 1 or not (stars or (dtype in SCALARS and width == 1)):
        raise KbError(
            f"A kernel task passes arrays of numbers and scalars of 4 or 8 bytes, not `{' '.join(text.split())}`."
        )
    return Parameter(match[2], dtype, bool(stars), "const" in full.partition("*")[0].split(), width, base == "bool")


def read_signature(kernel: Item, items: list[Item], device: list[Item]) -> Signature:
    assert kernel.function
    name, aliases = kernel.function[1], _aliases(items)
    arguments = _template_arguments(kernel, name, items, aliases)
    aliases |= arguments
    texts = [each for each in split(enclosed(kernel.head, kernel.function.end() - 1)) if each != "void"]
    instance = f"<{', '.join(arguments.values())}>" if arguments else ""
    found = Signature(f"{kernel.scope}{name}{instance}", [_parameter(each, aliases) for each in texts], [], aliases)
    for item in device:
        if (
            re.search(r"\b(__constant__|__device__)\b", item.head)
            and not item.function
            and not re.search("[=#{]", item.code)
        ):
            match = re.fullmatch(r"([\w\s]+?)\s+(\w+)\s*((?:\[[^\]]+\]\s*)*);", item.code.strip())
            length = match and found.number("*".join(["1", *(f"({n})" for n in re.findall(r"\[(.+?)\]", match[3]))]))
            if not (match and length):
                raise KbError(f"A kernel task cannot fill `{' '.join(item.code.split())}` as the host would.")
            base = re.sub(r"\b(static|__constant__|__device__)\b", "", match[1])
            found.symbols.append((_parameter(f"const {base}* {match[2]}", aliases), length))
    return found
