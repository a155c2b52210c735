"""Writes the reference parts of the docs from the code: `make docs`. With --check, it only names what is stale.

In a page, the text between `<!-- generated: PART -->` and `<!-- end -->` belongs to this script.
"""

import json
import re
import sys
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from nextview.config import Config
from nextview.core.messages import Decision
from nextview.mqtt import TOPICS, Topic, messages
from nextview.plugin.describing import keys, options, words
from nextview.plugin.method import PARTS, parts_of
from nextview.plugin.registry import KINDS, Kind, Method, Plugin, Registry

DOCS = Path(__file__).parent
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_LEFT_OUT_IF_NULL = "ok", "error"  # by Topic.encode
_JSON_TOPICS = [topic for topic in TOPICS if attrs.has(topic.payload)]


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(header) + line("---" for _ in header) + "".join(map(line, rows))


# The config


def settings_table(settings: type, prefix: str = "") -> str:
    rows = [
        (
            f"`{key.name}`",
            key.takes + key.limits,
            "required" if key.default is None else key.default and f"`{key.default}`",
            key.doc,
        )
        for key in keys(settings, prefix)
    ]
    return table(("Key", "Takes", "Default", "Meaning"), rows) if rows else "It has no settings.\n"


def built_ins() -> list[Plugin | Method]:
    return sorted((item for item in Registry.installed().items if item.package == "nextview"), key=lambda i: i.name)


def methods() -> str:
    def part(method: Method, kind: Kind) -> str:
        name, preset = parts_of(method, Registry.installed()).get(kind), method.settings.get(kind, {})
        changes = "".join(f", `{key} = {json.dumps(value)}`" for key, value in preset.items())
        return f"[{name}](#{kind}-{name}){changes}" if name else ""

    rows = [
        (f"`{each.name}`", each.sensor, *(part(each, kind) for kind in PARTS), f"{each.max_error:g}")
        for each in sorted((item for item in built_ins() if isinstance(item, Method)), key=lambda method: method.sensor)
    ]
    return table(("Method", "Sensor", *map(str.title, PARTS), "`max_error`"), rows)


def plugins() -> str:
    found = [item for kind in KINDS for item in built_ins() if isinstance(item, Plugin) and item.kind == kind]
    links = {kind: ", ".join(f"[{p.name}](#{kind}-{p.name})" for p in found if p.kind == kind) for kind in KINDS}
    sections = [f"### {p.kind} `{p.name}`\n\n{p.summary}\n\n{settings_table(p.settings_class())}" for p in found]
    return "\n".join([table(("Kind", "Built in"), links.items()), *sections])


# MQTT


def schema_file(topic: Topic[Any]) -> str:
    return "schemas/" + "-".join(level for level in topic.name.split("/") if not level.isupper()) + ".json"


def classes_in(hint: Any) -> Iterator[type]:
    """The attrs classes within a type, outermost first."""
    if attrs.has(hint):
        yield hint
    for inner in typing.get_type_hints(hint).values() if attrs.has(hint) else typing.get_args(hint):
        yield from classes_in(inner)


def type_schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if len(options(hint)) > 1:
        plain = all(each in _JSON_TYPES for each in arguments)
        return (
            {"type": [_JSON_TYPES[each] for each in arguments]}
            if plain
            else {"anyOf": list(map(type_schema, arguments))}
        )
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        length = {} if arguments[-1] is ... else {"minItems": len(arguments), "maxItems": len(arguments)}
        return {"type": "array", "items": type_schema(arguments[0]), **length}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": type_schema(arguments[1])}
    return {"$ref": f"#/$defs/{hint.__name__}"} if attrs.has(hint) else {"type": _JSON_TYPES[hint]}


def is_required(field: Any, sender: str) -> bool:
    return field.name not in _LEFT_OUT_IF_NULL if sender == "rig" else field.default is attrs.NOTHING


def class_schema(payload: type, sender: str) -> dict[str, Any]:
    """A rig may add fields in a later version, and refuses a request that has one which it does not know."""
    hints, properties = typing.get_type_hints(payload), {}
    for field in attrs.fields(payload):
        said = {"description": "doc", "minimum": "low", "maximum": "high"}
        known = {name: value for name, key in said.items() if (value := field.metadata.get(key)) is not None}
        properties[field.name] = known | type_schema(hints[field.name])
    required = [field.name for field in attrs.fields(payload) if is_required(field, sender)]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": sender != "client",
    }


def schema(topic: Topic[Any]) -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": topic.name, "description": topic.doc}
    inner = {each.__name__: class_schema(each, topic.sender) for each in list(classes_in(topic.payload))[1:]}
    return (
        json.dumps(head | class_schema(topic.payload, topic.sender) | ({"$defs": inner} if inner else {}), indent=1)
        + "\n"
    )


def link(payload: type) -> str:
    return f"[{payload.__name__}](#{payload.__name__.lower()})"


def topics() -> str:
    def payload(topic: Topic[Any]) -> str:
        plain = {str: "text", bytes: "JPEG"}
        return plain.get(topic.payload) or f"{link(topic.payload)}, [schema]({schema_file(topic)})"

    rows = [(f"`{t.name}`", t.sender, str(t.qos), "yes" * t.retained, payload(t), t.doc) for t in TOPICS]
    return table(("Topic", "From", "QoS", "Retained", "Payload", "Carries"), rows)


def fields_table(payload: type, sender: str = "rig", without: Iterable[str] = ()) -> str:
    hints, limits, rows = typing.get_type_hints(payload), {key.name: key.limits for key in keys(payload)}, []
    for field in (field for field in attrs.fields(payload) if field.name not in without):
        takes = words(hints[field.name], lambda each: link(each) if attrs.has(each) else "object") + limits[field.name]
        needed = "; required" * (sender != "rig" and is_required(field, sender))
        rows.append((f"`{field.name}`", takes + needed, field.metadata["doc"]))
    return table(("Field", "Type", "Meaning"), rows) if rows else "`{}`\n"


def payloads() -> str:
    senders = {each: topic.sender for topic in _JSON_TOPICS for each in classes_in(topic.payload)}
    sections = []
    for payload, sender in senders.items():
        users = ", ".join(f"`{topic.name}`" for topic in _JSON_TOPICS if topic.payload is payload)
        text = f"### {payload.__name__}\n\n" + f"On {users}.\n\n" * bool(users)
        if payload is messages.RunDecision:
            text += "[A decision](#a-decision), and:\n\n" + fields_table(payload, without=attrs.fields_dict(Decision))
        else:
            text += fields_table(payload, sender)
        sections.append(text)
    return "\n".join(sections)


PAGES: dict[str, dict[str, Callable[[], str]]] = {
    "config.md": {"keys": lambda: settings_table(Config), "methods": methods, "plugins": plugins},
    "mqtt.md": {"topics": topics, "decision": lambda: fields_table(Decision), "payloads": payloads},
}


def files() -> dict[Path, str]:
    """What each generated file should hold."""
    wanted = {DOCS / schema_file(topic): schema(topic) for topic in _JSON_TOPICS}
    for page, parts in PAGES.items():
        text = (DOCS / page).read_text("utf-8")
        for name, part in parts.items():
            before, start, rest = re.split(f"(<!-- generated: {name} -->\n)", text)
            text = before + start + part() + rest[rest.index("<!-- end -->") :]
        wanted[DOCS / page] = text
    return wanted


def main(check: bool) -> None:
    wanted = files()
    unwanted = sorted(set(DOCS.glob("schemas/*.json")) - set(wanted))
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text("utf-8") != text]
    if check and (stale or unwanted):
        sys.exit(f"stale: {', '.join(str(path.relative_to(DOCS)) for path in stale + unwanted)}; run: make docs")
    for path in unwanted:
        path.unlink()
    for path in stale:
        path.parent.mkdir(exist_ok=True)
        path.write_text(wanted[path], "utf-8", newline="\n")


if __name__ == "__main__":
    main(check="--check" in sys.argv)
