"""Scores the bundled detectors on the stored counters of kernels that are not the wiki's own. Needs no GPU.

With --held-out it also scores the held-out cases. Do not adjust a detector to those.
"""

import sys
from dataclasses import replace

from corpus import HERE, Case, labelled_cases, planted_cases, stored_launches

from kbtool.compiled.cache import load_catalog
from kbtool.metrics.counters import COUNTED_BY_OPCODE, RAW
from kbtool.pages.folder import find_wiki
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.model import KernelRun, Profile
from kbtool.profiles.report import Finding

CATALOG = load_catalog(find_wiki("bundled"))
_FROM_THE_SOURCE_PAGE = ("opcode__", "hot__", "listing__")


def as_in_a_csv(launch: KernelRun) -> KernelRun:
    """What `ncu --set full --page raw --csv` would hold: no SASS, and of the opcode counts only loads and stores."""
    counters = {name: value for name, value in launch.counters.items() if not name.startswith(_FROM_THE_SOURCE_PAGE)}
    if any(name.startswith("opcode__") for name in launch.counters):
        for name, opcode in COUNTED_BY_OPCODE.items():
            counters.setdefault(RAW[name], launch.counters.get(f"opcode__{opcode}", 0))
    return replace(launch, counters=counters)


def findings(launch: KernelRun) -> list[Finding]:
    return diagnose(Profile("ncu", [as_in_a_csv(launch)]), CATALOG)[0].findings


def names_a_cause(found: list[Finding], case: Case) -> bool:
    """A more specific page, such as Triton's for the same fault, counts as the page that it refines."""
    return any(id in case.causes for finding in found for id in (finding.id, *finding.refines))


def score(title: str, cases: list[Case]) -> None:
    first = top_three = gone = 0
    print(title)
    for case in cases:
        found, left = findings(case.slow), findings(case.fixed)
        is_first, is_gone = names_a_cause(found[:1], case), not names_a_cause(left, case)
        first += is_first
        top_three += names_a_cause(found[:3], case)
        gone += is_gone
        if not (is_first and is_gone):
            slow, fixed = ([finding.id for finding in each] for each in (found, left))
            print(f"    {case.name} ({case.gain:.1f}x) is {case.causes}: slow {slow}, fixed {fixed}")
    print(f"  of {len(cases)}: cause first {first}, in the first three {top_three}, gone from the fix {gone}")


def score_library() -> None:
    for path in sorted(HERE.glob("library/results/*.json")):
        print(f"Library kernels on {path.stem}")
        found = {name: findings(launch) for name, launch in stored_launches(path).items()}
        for name in filter(found.get, found):
            print(f"    {name}: {[finding.id for finding in found[name]]}")
        print(f"  of {len(found)}: no finding {sum(not each for each in found.values())}")


def main() -> None:
    cases = labelled_cases()
    score("Labelled kernels, tuned on", [case for case in cases if not case.is_held_out])
    if "--held-out" in sys.argv:
        score("Labelled kernels, held out", [case for case in cases if case.is_held_out])
    score("Planted faults, tuned on", planted_cases("planted-a") + planted_cases("planted-b"))
    score_library()


if __name__ == "__main__":
    main()
