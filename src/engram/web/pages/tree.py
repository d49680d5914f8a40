"""The tree."""

from engram.features.tree.branches import Branch
from engram.web.visit import Values, Visit, page


@page("tree", "tree.html")
def tree(visit: Visit) -> Values:
    number = visit.number("page", 1)
    opened = visit.memory.tree(visit.text("path"), depth=2, page=number)
    branches: list[tuple[Branch, list[Branch]]] = []
    for branch in opened.branches:
        if branches and branch.path.casefold().startswith(f"{branches[-1][0].path.casefold()}/"):
            branches[-1][1].append(branch)
        else:
            branches.append((branch, []))
    return {"tree": opened, "branches": branches, "page": number}
