#!/usr/bin/env python3
"""Generates the page that lists each fake library's functions, from the built libraries.

An unmodelled function is a weak stub, so the symbol type tells whether a function is modelled.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

PAGE_HEADER = """\
# Modelled calls

Every function that each fake library exports. One that is not modelled returns its library's
not-supported status, and the report lists it. [hip.md](hip.md) and [fakes.md](../design/fakes.md)
say how the modelled ones depart from ROCm.

`cmake --build build --target call_docs` writes this page from the libraries' symbol tables.
"""

# Words in a function's name that do not identify its family.
GENERIC_WORDS = {"hip", "hsa", "rsmi", "amdsmi", "amd", "drv", "ext", "dev", "get", "set", "gpu"}
MIN_FAMILY_SIZE = 5


def list_functions(nm: str, library: Path) -> dict[str, bool]:
    """Maps each exported function to whether it is modelled. Omits C++ and quotarig_ symbols."""
    symbol_table = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
    rows = re.findall(r" ([TW]) (?!_Z|quotarig_)(\w+)", symbol_table)
    return {name: kind == "T" for kind, name in rows}


def get_family(name: str) -> str:
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name))
    return next((word for word in words if word not in GENERIC_WORDS), "other")


def format_section(title: str, modelled: dict[str, bool]) -> str:
    by_family = defaultdict(list)
    for name in modelled:
        by_family[get_family(name)].append(name)
    small_families = [key for key, names in by_family.items() if len(names) < MIN_FAMILY_SIZE]
    others = [name for key in {*small_families, "other"} for name in by_family.pop(key, [])]

    def format_row(key: str, names: list[str]) -> str:
        modelled_cell = " ".join(f"`{name}`" for name in sorted(names) if modelled[name])
        unmodelled_cell = " ".join(f"`{name}`" for name in sorted(names) if not modelled[name])
        return f"| {key} | {modelled_cell} | {unmodelled_cell} |\n"

    return (
        f"\n## {title}\n\n{sum(modelled.values())} of {len(modelled)} are modelled.\n\n"
        "| Family | Modelled | Not modelled |\n|---|---|---|\n"
        + "".join(format_row(key, names) for key, names in sorted(by_family.items()))
        + format_row("others", others)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nm", default="nm")
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    parser.add_argument("libraries", type=Path, help="the directory of the fake libraries")
    parser.add_argument("page", type=Path)
    options = parser.parse_args()

    libraries = sorted(options.libraries.glob("lib*.so"))
    if not libraries:
        parser.error(f"{options.libraries} contains no lib*.so")
    text = PAGE_HEADER + "".join(
        format_section(path.stem, list_functions(options.nm, path)) for path in libraries
    )
    if not options.check:
        options.page.write_text(text)
    elif options.page.read_text() != text:
        print(f"{options.page} is out of date: build the target call_docs", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
