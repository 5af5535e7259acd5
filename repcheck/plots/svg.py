"""Making matplotlib's SVG about half its size, without changing what it shows."""

import re
from xml.etree import ElementTree

_NAMESPACE = "http://www.w3.org/2000/svg"
_LENGTHS = ("d", "x", "y", "width", "height")


def compact(svg: str) -> bytes:
    root = ElementTree.fromstring(re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "�", svg))  # not XML
    classes: dict[str, str] = {}
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.tail = None
        if len(element):
            element.text = None
        _shorten_attributes(element, classes)
    _unwrap_groups(root)
    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    ElementTree.SubElement(root, "style").text = rules
    root.set("xmlns", _NAMESPACE)
    return ElementTree.tostring(root, encoding="unicode").replace(" />", "/>").encode()


def _shorten_attributes(element: ElementTree.Element, classes: dict[str, str]) -> None:
    attributes = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    if element.tag == "g":
        attributes.pop("id", None)
    if attributes.get("transform", "").startswith("rotate(-0 "):
        del attributes["transform"]
    if style := attributes.pop("style", None):
        attributes["class"] = classes.setdefault(style, f"s{len(classes)}")
    for name in attributes.keys() & _LENGTHS:
        rounded = re.sub(
            r"-?\d+\.\d+", lambda number: f"{round(float(number[0]), 2):g}", attributes[name]
        )
        attributes[name] = re.sub(r"\s*([MLCQz])\s*", r"\1", rounded)
    element.attrib = attributes


def _unwrap_groups(parent: ElementTree.Element) -> None:
    children = []
    for child in parent:
        _unwrap_groups(child)
        children += list(child) if child.tag == "g" and not child.attrib else [child]
    parent[:] = children
