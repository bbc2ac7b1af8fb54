"""Streams the elements of an XML file as flat records."""

from collections.abc import Collection, Iterator
from pathlib import Path
from xml.parsers import expat

from beatenpath.errors import InputError
from beatenpath.reading.file_streams import check_decompression, open_bytes
from beatenpath.reading.limits import MAX_NESTING_DEPTH

# The texts of an element's attributes and descendants, by local name, in document order.
XmlRecord = dict[str, list[str]]

_READ_BYTES = 1 << 20
_ROOT_SEARCH_BYTES = 1 << 15
# GPX's <link> has a <type> of its own, and KML's <author> a <name>.
_IGNORED_PARENTS = {"link", "author"}


def read_xml_records(
    path: Path, names: Collection[str], keys: Collection[str] = (), keep_partial: bool = False
) -> Iterator[list[XmlRecord]]:
    """Yield the elements whose local name is in `names`, in non-empty batches.

    If `keys` is given, only the descendants that it names are kept, which is faster.
    A syntax error raises `ExpatError` after the complete records before it were yielded, and with
    `keep_partial` the unclosed one too. Entities and deep nesting raise `InputError`.
    """
    collector = _RecordCollector(names, keys)
    parser = _create_parser()
    parser.StartElementHandler = collector.start_element
    parser.EndElementHandler = collector.end_element
    parser.CharacterDataHandler = collector.text.append
    with open_bytes(path) as file:
        block = file.read(_READ_BYTES).lstrip()
        while block:
            next_block = file.read(_READ_BYTES)
            try:
                _parse_block(parser, block, is_final=not next_block)
            except expat.ExpatError:
                if keep_partial and collector.record:
                    collector.records.append(collector.record)
                if collector.records:
                    yield collector.records
                raise
            if collector.records:
                yield collector.records
            block, collector.records = next_block, []
        check_decompression(file)


def read_root_name(path: Path) -> str:
    """Return the local name of the root element, or raise as `read_xml_records` does."""
    names: list[str] = []
    parser = _create_parser()
    parser.StartElementHandler = lambda name, _: names.append(name)
    with open_bytes(path) as file:
        try:
            _parse_block(parser, file.read(_ROOT_SEARCH_BYTES).lstrip(), is_final=True)
        except expat.ExpatError:
            if not names:
                raise
    return names[0].rpartition(":")[2]


def get_text(record: XmlRecord, *names: str) -> str | None:
    """Return the first text under the first of `names` that `record` has."""
    for name in names:
        if name in record:
            return record[name][0]
    return None


def _create_parser() -> expat.XMLParserType:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = _reject_entity
    return parser


def _parse_block(parser: expat.XMLParserType, block: bytes, is_final: bool) -> None:
    try:
        parser.Parse(block, is_final)
    except (LookupError, ValueError) as error:
        raise InputError(f"unsupported encoding in the XML declaration: {error}") from None


def _reject_entity(*_: object) -> None:
    raise InputError("declares XML entities, which are rejected to prevent unbounded expansion")


class _RecordCollector:
    """Expat handler that collects the elements in `names` as flat records."""

    def __init__(self, names: Collection[str], keys: Collection[str]) -> None:
        self.records: list[XmlRecord] = []
        self.record: XmlRecord | None = None
        self.text: list[str] = []
        self._names, self._keys = names, keys
        self._stack = [""]

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if len(self._stack) > MAX_NESTING_DEPTH:
            raise InputError(f"XML depth exceeds the limit of {MAX_NESTING_DEPTH} levels")
        self.text.clear()
        if name in self._names:
            self.record = {key: [value] for key, value in attributes.items()}
        elif name in ("Data", "SimpleData"):  # KML's custom fields.
            name = f"data:{attributes.get('name')}"
        self._stack.append(name)

    def end_element(self, _: str) -> None:
        name = self._stack.pop()
        if self.record is None:
            return
        if name in self._names:
            self.records.append(self.record)
            self.record = None
        elif (not self._keys or name in self._keys) and self._stack[-1] not in _IGNORED_PARENTS:
            key = self._stack[-1] if name == "value" else name
            self.record.setdefault(key, []).append("".join(self.text))
            if name == "coordinates":  # In KML, the grandparent tells a ring from a hole.
                self.record.setdefault("boundary", []).append(self._stack[-2])
