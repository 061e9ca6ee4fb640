"""The documentation has valid links, and matches the flags of the command line."""

import re

import pytest
from conftest import SOURCE_DIR

README = SOURCE_DIR / "README.md"
PAGES = [README, SOURCE_DIR / "CHANGELOG.md", *sorted((SOURCE_DIR / "docs").rglob("*.md"))]
FENCED_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def read_page(page):
    return page.read_text(encoding="utf-8")


def list_links(page):
    """Yields the file and the anchor of each link in `page` to a file of the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", FENCED_BLOCK.sub("", read_page(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def list_anchors(page):
    """Returns the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)$", FENCED_BLOCK.sub("", read_page(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def get_flags_by_command(quotarig):
    subcommand_help = quotarig.invoke("--help").stdout.split("Subcommands:")[1]
    commands = re.findall(r"^  (\w+)", subcommand_help, re.M)
    assert "run" in commands
    return {
        name: set(FLAG_PATTERN.findall(quotarig.invoke(name, "--help").stdout)) for name in commands
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE_DIR)))
def test_links_resolve(page):
    for file, anchor in list_links(page):
        assert file.exists()
        assert not anchor or anchor in list_anchors(file), f"{file.name}#{anchor}"


def test_index_links_to_every_page():
    index = SOURCE_DIR / "docs/README.md"
    assert set(PAGES) - {file for file, _ in list_links(index)} == {index}


def test_every_flag_is_documented(quotarig):
    documented_flags = set(FLAG_PATTERN.findall("".join(map(read_page, PAGES))))
    for command, flags in get_flags_by_command(quotarig).items():
        assert flags - documented_flags == set(), command


def test_documented_commands_use_only_existing_flags(quotarig):
    flags = get_flags_by_command(quotarig)
    command_pattern = re.compile(rf"quotarig ({'|'.join(flags)}) ([^`#\n]*)")
    for page in PAGES:
        for command, arguments in command_pattern.findall(read_page(page).replace("\\\n", "")):
            quotarig_arguments = arguments.split("-- ")[0]
            assert set(FLAG_PATTERN.findall(quotarig_arguments)) - flags[command] == set(), (
                f"{page.name}: {arguments}"
            )


def test_readme_scenario_passes(quotarig):
    (scenario,) = re.findall(r"^```toml\n(.*?)^```", read_page(README), re.M | re.S)
    result = quotarig.run(quotarig.write_file(scenario.encode()))
    assert result.returncode == 0, result.stdout + result.stderr
