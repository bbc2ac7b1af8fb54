"""Builders for small OpenStreetMap extracts."""

from xml.sax.saxutils import quoteattr

import osmium

from beatenpath.geo import Location, offset_coordinates

ORIGIN = Location(43.72, 10.40)


def to_location(north_m, east_m):
    return Location(*(round(float(x), 7) for x in offset_coordinates(*ORIGIN, north_m, east_m)))


def list_square_corners(north_m, east_m, side_m):
    """Return the (north_m, east_m) corners of a square, given its south-west corner."""
    steps = ((0, 0), (0, 1), (1, 1), (1, 0))
    return [(north_m + side_m * north, east_m + side_m * east) for north, east in steps]


class ExtractBuilder:
    """Collects elements at offsets in metres from `ORIGIN`. Ids are `id_sign` * 1, 2, ..."""

    def __init__(self, id_sign=1):
        self.id_sign = id_sign
        self.nodes, self.ways, self.relations = {}, {}, {}
        self.node_ids_by_offset = {}

    def add_node(self, offset_m, tags=None):
        node_id = self.id_sign * (len(self.nodes) + 1)
        latitude, longitude = to_location(*offset_m)
        self.nodes[node_id] = _format_element(
            "node", f'id="{node_id}" lat="{latitude}" lon="{longitude}"', "", tags
        )
        self.node_ids_by_offset[offset_m] = node_id
        return node_id

    def add_way(self, offsets_m, tags=None, is_closed=False):
        node_ids = [self.node_ids_by_offset.get(x) or self.add_node(x) for x in offsets_m]
        refs = "".join(f'<nd ref="{ref}"/>' for ref in node_ids + node_ids[:is_closed])
        way_id = self.id_sign * (len(self.ways) + 1)
        self.ways[way_id] = _format_element("way", f'id="{way_id}"', refs, tags)
        return way_id

    def add_relation(self, roles_by_way_id, tags):
        members = "".join(
            f'<member type="way" ref="{ref}" role="{role}"/>'
            for ref, role in roles_by_way_id.items()
        )
        relation_id = self.id_sign * (len(self.relations) + 1)
        self.relations[relation_id] = _format_element(
            "relation", f'id="{relation_id}"', members, tags
        )

    def remove_node(self, offset_m):
        self.nodes[self.node_ids_by_offset[offset_m]] = ""

    def write(self, path, is_reversed=False):
        """Write the format that the name of `path` implies, and return `path`."""
        elements = [*self.nodes.values(), *self.ways.values(), *self.relations.values()]
        text = f'<osm version="0.6">{"".join(elements[:: -1 if is_reversed else 1])}</osm>'
        with osmium.SimpleWriter(path) as writer:
            osmium.apply(osmium.io.Reader(osmium.io.FileBuffer(text.encode(), "osm")), writer)
        return path


def _format_element(name, attributes, children, tags):
    tag_elements = (f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in (tags or {}).items())
    return f"<{name} {attributes}>{children}{''.join(tag_elements)}</{name}>"
