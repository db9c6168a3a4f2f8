"""XMLBIF, version 0.3."""

import re
from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError, TooLargeError
from sepset_engine.factor_model import FactorModel
from sepset_worker.models.network import Network
from sepset_worker.models.text import LineError

_MAX_DEPTH = 100
# Readers strip the space around a name, and XML has no way to write most control characters.
_UNWRITABLE = re.compile(r"[\x00-\x1f\ufffe\uffff]|^\s|\s$|^$")


class _Document(TreeBuilder):
    """A tree with its tags in upper case, and the line of each element."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        self._depth = 0
        parser = DefusedXMLParser(target=self)
        self._expat = parser.parser
        try:
            parser.feed(content)
            self.root: Element = parser.close()
        except ParseError as error:
            raise LineError(error.position[0], f"This is not valid XML: {ErrorString(error.code)}.") from None
        except DefusedXmlException:
            raise LineError(self._expat.CurrentLineNumber, "XML entities are not allowed.") from None
        except (LookupError, ValueError) as error:
            raise LineError(1, f"The declared encoding cannot be read: {error}.") from None

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise LineError(self._expat.CurrentLineNumber, "Elements are nested too deeply.", TooLargeError)
        named = {name.upper(): value for name, value in attributes.items()}
        element = super().start(tag.rpartition("}")[2].upper(), named)
        self.lines[element] = self._expat.CurrentLineNumber
        return element

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag.rpartition("}")[2].upper())

    def only(self, parent: Element, tag: str) -> Element:
        found = parent.findall(tag)
        if len(found) != 1:
            raise LineError(self.lines[parent], f"<{parent.tag}> needs one <{tag}>, but has {len(found)}.")
        return found[0]


def read_xmlbif(content: bytes, control: Control) -> FactorModel:
    document, network = _Document(content), Network(control)
    root = document.only(document.root, "NETWORK")
    for variable in root.findall("VARIABLE"):
        line, name = document.lines[variable], _text(document.only(variable, "NAME"))
        if (kind := variable.get("TYPE", "nature")).lower() not in ("nature", "discrete"):
            raise LineError(line, f"{name!r} is of type {kind!r}. Only chance variables are read.")
        network.declare(line, name, [_text(state) for state in variable.findall("OUTCOME")])
    for definition in root.findall("DEFINITION"):
        child, table = _text(document.only(definition, "FOR")), document.only(definition, "TABLE")
        parents = [_text(parent) for parent in definition.findall("GIVEN")]
        rows, width = network.shape(document.lines[definition], child, parents)
        values = network.values(document.lines[table], child, "".join(table.itertext()), rows * width)
        # The child varies fastest.
        network.define(child, values.reshape(rows, width))
    return network.finish(document.lines[root])


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def write_xmlbif(model: FactorModel) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>model</NAME>\n'
    for name, states in zip(model.variables, model.states, strict=True):
        yield '<VARIABLE TYPE="nature">\n' + _element("NAME", name)
        yield from (_element("OUTCOME", state) for state in states)
        yield "</VARIABLE>\n"
    for factor, scope in enumerate(model.scopes):
        yield "<DEFINITION>\n" + _element("FOR", model.variables[scope[-1]])
        yield from (_element("GIVEN", model.variables[parent]) for parent in scope[:-1])
        yield "  <TABLE>\n"
        for row in model.table(factor).reshape(-1, model.state_counts[scope[-1]]):
            yield f"    {' '.join(map(repr, row.tolist()))}\n"
        yield "  </TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def _element(tag: str, name: str) -> str:
    if _UNWRITABLE.search(name):
        raise InvalidInputError(f"XMLBIF cannot hold the name {name!r}. Save as .sepset instead.")
    return f"  <{tag}>{escape(name, quote=False)}</{tag}>\n"
