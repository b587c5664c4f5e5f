"""The sum that a formula's constituents are the terms of, whatever stands around it."""

from srtool.formula.expression import Node, Softmax, Sum, children, inputs_of
from srtool.formula.formula import Formula


def inner_sum(formula: Formula) -> Node:
    """The formula's body, unless that only limits, scales or bends a sum of several terms."""
    node = formula.body
    while len(varying := [part for part in children(node) if inputs_of(part)]) == 1:
        node = varying[0]
    return node if isinstance(node, Sum) and varying else formula.body


def is_inside(formula: Formula) -> bool:
    """Whether more than a link and guards stands around the sum."""
    return inner_sum(formula) is not formula.body


def terms(formula: Formula) -> tuple[Node, ...]:
    """Several classes have no one sum to take apart."""
    if isinstance(formula.expression, Softmax):
        return ()
    return node.terms if isinstance(node := inner_sum(formula), Sum) else (node,)


def constituents(formula: Formula) -> dict[int, Node]:
    """The terms that depend on an input, by their numbers from 1."""
    return dict(enumerate(filter(inputs_of, terms(formula)), 1))


def numbered_terms(formula: Formula) -> list[tuple[int | None, Node]]:
    numbers = {part: number for number, part in constituents(formula).items()}
    return [(numbers.get(term), term) for term in terms(formula)]
