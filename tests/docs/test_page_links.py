"""Every link between the pages leads somewhere, and every page can be reached from the README."""

import re

from support.desk import REPOSITORY

PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("examples/*/*.md")]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_of(page):
    """Each as a file and an anchor."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, file, anchor) for page in PAGES for file, anchor in links_of(page)]
    assert len(links) > 100
    assert [
        f"{page.relative_to(REPOSITORY)}: {file.name}#{anchor}"
        for page, file, anchor in links
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ] == []


def test_every_page_is_two_links_from_the_readme_at_most():
    near = {file for file, _ in links_of(PAGES[0]) if file.suffix == ".md"}
    reached = near | {file for page in near for file, _ in links_of(page)}
    assert set(REPOSITORY.glob("docs/**/*.md")) - reached == set()


def test_the_source_names_only_pages_that_exist():
    sources = [
        file for folder in ("src", "python", "tools", "bench") for file in (REPOSITORY / folder).rglob("*.[chp]*")
    ]
    texts = [file.read_text() for file in sources if file.suffix in (".c", ".h", ".py")]
    named = {name for text in texts for name in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and [name for name in named if not (REPOSITORY / name).exists()] == []
