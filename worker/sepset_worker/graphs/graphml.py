"""GraphML, as NetworkX, igraph, Gephi and yEd write it."""

import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from sepset.graph import terms_of
from sepset_engine.errors import InvalidInputError
from sepset_worker.graphs.building import Sketch

_GENERATED_ID = re.compile(r"n\d+(::n\d+)*")


def read_graphml(content: bytes) -> Sketch:
    """A node's `states` is its state count, and hyperedges are terms."""
    root = _parse(content)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise InvalidInputError(f"GraphML should hold one <graph>, but this XML has {len(graphs)}.")
    graph, keys = graphs[0], root.findall("{*}key")
    nodes = {_attribute(node, "id"): node for node in graph.iterfind(".//{*}node")}
    names = _names(nodes, keys)

    def named(element: Element, attribute: str) -> str:
        id = _attribute(element, attribute)
        return names.get(id, id)

    edges = graph.findall(".//{*}edge")
    terms = terms_of(_values({"": graph}, keys, "terms").get("") or ())
    for hyperedge in graph.iterfind(".//{*}hyperedge"):
        terms.append([named(end, "node") for end in hyperedge.iterfind("{*}endpoint")])
    return Sketch(
        list(names.values()),
        [(named(edge, "source"), named(edge, "target")) for edge in edges],
        _is_directed(graph, edges),
        terms,
        {names[id]: _number(text) for id, text in _values(nodes, keys, "states").items()},
    )


def _parse(content: bytes) -> Element:
    try:
        root: Element = fromstring(content.lstrip())
    except DefusedXmlException:
        raise InvalidInputError("It declares XML entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InvalidInputError(f"It is not well-formed XML: {error}.") from None
    return root


def _attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InvalidInputError(f"One <{element.tag.rpartition('}')[2]}> has no {name}.")
    return element.attrib[name]


def _values(elements: dict[str, Element], keys: list[Element], name: str) -> dict[str, str]:
    """The text of one attribute, for the elements that have it or a default."""
    keys = [key for key in keys if key.get("attr.name") == name and key.get("for") != "edge"]
    ids, values = {key.get("id") for key in keys}, {}
    default = keys[0].findtext("{*}default") if keys else None
    for id, element in elements.items() if keys else ():
        texts = (data.text for data in element.iterfind("{*}data") if data.get("key") in ids)
        if text := next(texts, default):
            values[id] = text
    return values


def _names(nodes: dict[str, Element], keys: list[Element]) -> dict[str, str]:
    """igraph and yEd number their nodes n0, n1, ... and keep the names elsewhere."""
    if all(map(_GENERATED_ID.fullmatch, nodes)):
        drawn = {id: node.findtext("{*}data/*/{*}NodeLabel", "").strip() for id, node in nodes.items()}
        for labels in (_values(nodes, keys, "name"), drawn):
            if len(set(labels.values()) - {""}) == len(nodes):
                return labels
    return {id: id for id in nodes}


def _is_directed(graph: Element, edges: list[Element]) -> bool:
    default = "true" if graph.get("edgedefault", "").lower() == "directed" else "false"
    directions = {edge.get("directed", default).lower() in ("true", "1") for edge in edges}
    if len(directions) > 1:
        raise InvalidInputError("It mixes directed and undirected edges.")
    return directions.pop() if directions else default == "true"


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
