"""Control flow of one PTX function: its loops, the code of a single lane, and a library's cold path."""

from typing import NamedTuple

from kbtool.profiles.static.ptx import Function, Instruction

# sinf, cosf and tanf reduce arguments above 105,615 with a local array and one double product. That code almost
# never runs, and would otherwise read as a local array, a loop and accidental FP64.
TRIG_LIMIT = "0f47CE4780"
TRIG_PRODUCT = "0d3BF921FB54442D19"
MAX_TRIG_INSTRUCTIONS = 300  # the path has about 90; a walk that goes further has missed its entry
MAX_LOOP_DEPTH = 16  # deeper loops count as part of the one around them

Graph = list[list[int]]


class Loop(NamedTuple):
    """A cycle of instructions, each named by its index."""

    header: int
    members: set[int]
    """With those of the inner loops."""
    exits: list[int]
    inner: list["Loop"]


def successors(function: Function) -> Graph:
    graph, end = [], len(function.body)
    for index, instruction in enumerate(function.body):
        falls = instruction.guard or instruction.op not in ("bra", "ret", "exit", "trap")
        targets = [index + 1] if falls else []
        if instruction.op == "bra" and instruction.operands:
            places = function.labels.get(instruction.operands[0], [])
            targets += sorted(places, key=lambda place: abs(place - index))[:1]
        graph.append([target for target in targets if target < end])
    return graph


def predecessors(graph: Graph) -> Graph:
    reverse: Graph = [[] for _ in graph]
    for index, targets in enumerate(graph):
        for target in targets:
            reverse[target].append(index)
    return reverse


def loops(graph: Graph) -> list[Loop]:
    """The outermost loops. A backward jump is not enough to make one: compilers put cold blocks last."""
    return _loops_among(set(range(len(graph))), graph, predecessors(graph), 1)


def _loops_among(nodes: set[int], graph: Graph, reverse: Graph, depth: int) -> list[Loop]:
    found = []
    for members in _cycles(nodes, graph, reverse):
        entries = [node for node in members if not members.issuperset(reverse[node])]
        header = min(entries or members)
        exits = [node for node in sorted(members) if not members.issuperset(graph[node])]
        inner = _loops_among(members - {header}, graph, reverse, depth + 1) if depth < MAX_LOOP_DEPTH else []
        found.append(Loop(header, members, exits, inner))
    return found


def _cycles(nodes: set[int], graph: Graph, reverse: Graph) -> list[set[int]]:
    """The strongly connected components of more than one node (Kosaraju)."""
    finished, unseen = [], set(nodes)
    for root in sorted(nodes):
        stack = [(root, iter(graph[root]))] if root in unseen else []
        unseen.discard(root)
        while stack:
            following = next((target for target in stack[-1][1] if target in unseen), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                unseen.discard(following)
                stack.append((following, iter(graph[following])))
    remaining = set(nodes)
    components = [_drain(root, reverse, remaining) for root in reversed(finished) if root in remaining]
    return [set(component) for component in components if len(component) > 1]


def _drain(root: int, graph: Graph, remaining: set[int]) -> list[int]:
    """Takes all that `root` reaches out of `remaining`."""
    remaining.discard(root)
    reached = [root]
    for node in reached:
        fresh = set(graph[node]) & remaining
        remaining -= fresh
        reached.extend(fresh)
    return reached


def one_lane_only(function: Function, graph: Graph, lane_indices: set[str]) -> set[int]:
    """Instructions under a test such as `threadIdx.x == 0`, whose accesses have no pattern across the warp."""
    true_for_one: dict[str, bool] = {}  # False where the predicate is false for one lane only
    for instruction in function.body:
        result, *sources = instruction.operands or [""]
        if instruction.op == "setp" and instruction.modifiers[:1] in (("eq",), ("ne",)):
            if len(lane_indices.intersection(sources)) == 1:
                true_for_one[result] = instruction.modifiers[0] == "eq"
        elif instruction.op in ("and", "or") and (instruction.op == "and") in map(true_for_one.get, sources):
            true_for_one[result] = instruction.op == "and"
    true_for_one |= {f"!{predicate}": not sense for predicate, sense in true_for_one.items()}
    wide, guarded = [list(targets) for targets in graph], set()
    for index, instruction in enumerate(function.body):
        sense = true_for_one.get(instruction.guard or "")
        if sense is not None and instruction.op in ("bra", "ret", "exit"):
            wide[index] = [target for target in graph[index] if (target == index + 1) == sense]
        elif sense:
            guarded.add(index)
    unreached = set(range(len(graph)))
    if graph:
        _drain(0, wide, unreached)
    return unreached | guarded


def alternatives(function: Function, graph: Graph, uniform: set[str]) -> list[range]:
    """The code of each `if` with an `else` of which a warp runs one arm, since it tests a `uniform` predicate."""
    body = function.body
    found = {}
    for index, instruction in enumerate(body):
        if instruction.op != "bra" or (instruction.guard or "").lstrip("!") not in uniform or len(graph[index]) != 2:
            continue
        first, second = graph[index]
        if _is_jump(body[first]) and graph[first]:
            first, second = second, graph[first][0]
        if index < first < second and _is_jump(body[second - 1]) and graph[second - 1]:
            found[second] = range(first, graph[second - 1][0])
    return [both for second, both in found.items() if second in both]


def _is_jump(instruction: Instruction) -> bool:
    return instruction.op == "bra" and not instruction.guard


def cold_trig_paths(function: Function, graph: Graph) -> set[int]:
    body, reverse = function.body, predecessors(graph)
    tests = {sign + i.operands[0] for i in body if i.op == "setp" and TRIG_LIMIT in i.operands for sign in ("", "!")}
    cold: set[int] = set()
    for index in (index for index, instruction in enumerate(body) if TRIG_PRODUCT in instruction.operands):
        path = [index]
        for node in path:
            if len(path) <= MAX_TRIG_INSTRUCTIONS:
                path += [before for before in reverse[node] if before not in path and body[before].guard not in tests]
        cold.update(path if len(path) <= MAX_TRIG_INSTRUCTIONS else (index - 1, index), [index + 1])
    return cold
