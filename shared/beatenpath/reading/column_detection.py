"""Header detection, and mapping of column names to logical fields by alias."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from beatenpath.errors import InputError
from beatenpath.reading.limits import MAX_COLUMNS
from beatenpath.reading.raw_table import FEATURE_COLUMN, PROBLEM_COLUMN, NoRecordsError

# Title, comment and blank rows may precede the header.
HEADER_SEARCH_ROWS = 50
_PLACES_PREFIX = "places."
# `exiftool -G` writes "EXIF:DateTimeOriginal".
_EXIFTOOL_GROUP = re.compile(r"^(Composite|EXIF|ExifIFD|GPS|IPTC|XMP[-\w]*):")
_LOCALISED_NAME_PATTERN = re.compile(
    r"(?:.*\.)?name(?::|_(?=..$))([a-z]{2,3}(?:-[a-z0-9]+)*)", re.I
)

# Aliases per field, normalised by `normalise_column_name`. "|" separates tiers of decreasing
# priority.
_POSITION_ALIASES = {
    "latitude": "latitude lat latitudee7 gpslatitude decimallatitude latdeg poilat"
    " | latitudee6 late7 late6 latitudedeg latitudedegrees latitudenumber positionlat gpslat"
    " venuelat venuelatitude centerlat centerlatitude latn lats latituden latitudes latitudenorth"
    " latitudesouth latitudens latns | y",
    "longitude": "longitude lon lng long longitudee7 gpslongitude decimallongitude londeg"
    " poilon poilong"
    " | longitudee6 lone7 lnge7 lone6 lnge6 longitudedeg longitudedegrees longitudenumber"
    " positionlong gpslon gpslng venuelon venuelng venuelongitude centerlon centerlng"
    " centerlongitude lone lonw longe longw longitudee longitudew longitudeeast longitudewest"
    " longitudeew lonew | x",
    "position": "latlng latlon latlong coordinates coords wkt"
    " | position geometry location geom thegeom shape wktgeom gpsposition gpscoordinates"
    " gps center coord coordinate coordinatelocation",
    "latitude_ref": "gpslatituderef latituderef latref latdir latitudens latns ns",
    "longitude_ref": "gpslongituderef longituderef lonref londir longitudeew lonew ew",
}
_RECORD_ALIASES = _POSITION_ALIASES | {
    "person": "person personid user userid userguid usernsid owner ownerid nsid photographer"
    " photographerid visitor visitorid traveller travellerid traveler travelerid"
    " | uid | username userlogin ownername author authorid | device deviceid",
    "time": "time timestamp datetime datetaken taken takenat takenon timetaken takendate takentime"
    " datetimeoriginal exiftime capturedat capturetime capturedate phototime photodate"
    " timestampms timestamps timems times unixtime epoch localtime utctime timeutc timestamputc"
    " datetimeutc recordedat trackedat checkintime visittime visitedat utctimestamp utcdatetime"
    " timeobservedat fixtime"
    " | date day visitdate ts tst when utc localdatetime localtimestamp timelocal datetimelocal"
    " filecreatedat observedon eventdate checkindate checkedinat subsecdatetimeoriginal"
    " utcdate dateutc localdate datelocal"
    " | gpsdatetime gpstime devicetime"
    " | created createdat createdate postcreatedate creationdate datecreated",
    "time_unknown": "datetakenunknown datetakengranularity takenunknown takengranularity"
    " dateunknown timeunknown",
    "year": "year datetakenyear",
    "month": "month datetakenmonth",
    "day": "day datetakenday",
    "hour": "hour datetakenhour timeofday",
    "minute": "minute datetakenminute",
    "second": "second datetakensecond",
    "zone": "timezone tz offsettimeoriginal",
    "photo_id": "photoid imageid | id",
    "tags": "tags usertags hashtags keywords phototags | taglist tagslist | tag labels",
    "accuracy": "accuracy accuracym accuracymeters accuracymetres horizontalaccuracy hacc"
    " | acc geoaccuracy positionalaccuracy gpshpositioningerror coordinateuncertaintyinmeters",
    "position_coarse": "coordinatesobscured obscured geoprivacy placesrc approximate",
    "url": "imageurl photourl downloadurl photovideodownloadurl | url",
    "author": "author artist ownername usernickname | username",
    "licence": "licence license licencename licensename",
    "page_url": "pageurl photopageurl photovideopageurl",
    "place": "placeid landmarkid poiid venueid | place landmark poi venue"
    " | locationid spotid placename | venuename",
    "place_name": "venuename placename poiname locationname spotname | name venue",
    "category": "venuecategory venuecategoryname placecategory poicategory | category categoryname",
    "segment_type": "segmenttype | type",
    "trip": "trip tripid trajid trajectory trajectoryid seqid sequenceid",
    "arrive": "arrive arrived arrivedat arrival arrivetime arrivaltime arrives arrivaldate"
    " arrivaldatetime | start starttime startedat from starttimestamp startdatetime startdate"
    " begin begintime entertime entered enteredat entrytime checkin",
    "leave": "leave left leftat leavetime leaves departure departed departuretime departedat"
    " departuredate departuredatetime leavingdatetime leavingtime checkouttime"
    " | end endtime endedat finishedat to endtimestamp enddatetime enddate exittime exitedat until"
    " exited checkout",
    "duration": "duration durations durationsec durationseconds durationmin durationminutes"
    " durationhours dwelltime dwellseconds dwellminutes staymin stayminutes",
    "credit": "credit attribution",
    "photo": "photo isphoto",
    "open": "open",
    "city": "city",
}
_PLACE_ALIASES = _POSITION_ALIASES | {
    "id": "id placeid poiid landmarkid venueid | osmid place poi | wikidata",
    "name": "name placename poiname title | label landmark place itemlabel",
    "categories": "categories category poicat poitheme theme | type kind | tags",
    "opening_hours": "openinghours hours openingtimes openhours openingtime",
    "stay": "stay stays stayseconds staymin stayminutes stayhours | duration visitduration",
    "barred": "barred",
    "access": "access",
    "part_of": "partof parent parentid",
    "credit": "credit attribution",
    "outline": "outline",
    "importance": "importance",
    "wikipedia_count": "wikipediacount",
    "wikidata": "wikidata wikidataid | qid",
    "parent_wikidata": "parentwikidata parentwikidataid",
    "description": "description",
    "website": "website | homepage",
    "wheelchair": "wheelchair",
    "indoor": "indoor indoors",
    "fee": "fee",
}
# OpenStreetMap tag keys whose values are place categories.
CATEGORY_TAGS = ("tourism", "historic", "amenity", "leisure", "natural", "man_made", "shop")


def normalise_column_name(name: str) -> str:
    """Casefold `name` and strip punctuation and bracketed text.

    For example, "Date Taken (UTC)" becomes "datetaken".
    """
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


def parse_language_tag(column: str) -> str | None:
    """Return the language tag of a localised name `column` such as "name:en", or None."""
    match = _LOCALISED_NAME_PATTERN.fullmatch(column.strip())
    if match is None:
        return None
    language, dash, subtags = match[1].partition("-")
    return language.lower() + dash + subtags


@cache
def _parse_alias_tiers(aliases: str) -> dict[str, int]:
    return {alias: tier for tier, group in enumerate(aliases.split("|")) for alias in group.split()}


@lru_cache(maxsize=MAX_COLUMNS)
def _get_name_variants(column: str) -> tuple[str, str]:
    return normalise_column_name(column), normalise_column_name(
        _EXIFTOOL_GROUP.sub("", column).rpartition(".")[2]
    )


def _rank_column(column: str, aliases: str) -> tuple[int, int] | None:
    """Return the sort key of `column` among `aliases` (lowest is best), or None.

    A nested name such as "location.lat" ranks after "lat".
    """
    tiers = _parse_alias_tiers(aliases)
    for depth, variant in enumerate(_get_name_variants(column)):
        if variant in tiers:
            return depth, tiers[variant]
    return None


@dataclass(frozen=True)
class ColumnResolver:
    """Maps the fields of one file type to columns, by alias or by `--column` override."""

    aliases: Mapping[str, str]
    overrides: Mapping[str, str]
    prefix: str = ""
    # (field, column) pairs that were rejected after inspecting the column's values.
    excluded: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def create_for_records(cls, overrides: Mapping[str, str]) -> "ColumnResolver":
        """Create a resolver for record files from the `overrides` without a "places." prefix.

        Raises `InputError` if a key of `overrides` is not a field or an alias.
        """
        record_overrides = {
            field: name for field, name in overrides.items() if not field.startswith(_PLACES_PREFIX)
        }
        # Override keys may be aliases of a field, such as user=... or lat=...
        return cls(_RECORD_ALIASES, {})._apply_overrides(record_overrides)

    @classmethod
    def create_for_places(cls, overrides: Mapping[str, str]) -> "ColumnResolver":
        """Create a resolver for places files from the `overrides` with a "places." prefix.

        Raises `InputError` if such a key is not a field or an alias.
        """
        place_overrides = {
            field.removeprefix(_PLACES_PREFIX): name
            for field, name in overrides.items()
            if field.startswith(_PLACES_PREFIX)
        }
        return cls(_PLACE_ALIASES, {}, _PLACES_PREFIX)._apply_overrides(place_overrides)

    def _apply_overrides(self, overrides: Mapping[str, str]) -> "ColumnResolver":
        by_field = {}
        for key, column in overrides.items():
            fields = [key] if key in self.aliases else self.list_matching_fields(key)
            if not fields:
                valid_fields = ", ".join(self.prefix + field for field in self.aliases)
                raise InputError(f"--column: unknown field {key!r}; expected one of {valid_fields}")
            by_field[fields[0]] = column
        return replace(self, overrides=by_field)

    def exclude_columns(self, field: str, columns: Iterable[str]) -> "ColumnResolver":
        """Return a copy of this resolver in which `columns` are not candidates for `field`."""
        return replace(self, excluded=self.excluded | {(field, column) for column in columns})

    @property
    def is_for_places(self) -> bool:
        return bool(self.prefix)

    def list_matching_fields(self, column: str) -> list[str]:
        """Return the fields that `column` matches; an override takes precedence over aliases."""
        overridden_fields = [
            field for field, name in self.overrides.items() if name and _is_same_name(name, column)
        ]
        if overridden_fields or self._all_aliases.isdisjoint(_get_name_variants(column)):
            return overridden_fields
        return [
            field
            for field, aliases in self.aliases.items()
            if _rank_column(column, aliases) is not None
        ]

    @cached_property
    def _all_aliases(self) -> set[str]:
        return {alias for aliases in self.aliases.values() for alias in _parse_alias_tiers(aliases)}

    def is_known_column(self, column: str) -> bool:
        """Return whether `column` matches a field, an internal column, or a place tag or name."""
        if column in (PROBLEM_COLUMN, FEATURE_COLUMN) or self.list_matching_fields(column):
            return True
        is_category = column.rpartition(".")[2] in CATEGORY_TAGS
        return self.is_for_places and (is_category or parse_language_tag(column) is not None)

    def detect_fields(self, header: Iterable[str | None]) -> set[str]:
        """Return the set of the first matching field of each cell in `header`."""
        return {field for cell in header if cell for field in self.list_matching_fields(cell)[:1]}

    def list_candidates(self, field: str, header: Collection[str]) -> list[str]:
        """Return the columns of `header` with the best rank for `field`.

        Raises `InputError` if the override for `field` names a column that is not in `header`.
        """
        if field in self.overrides:
            name = self.overrides[field]
            matches = (
                [name]
                if name in header
                else [column for column in header if name and _is_same_name(name, column)]
            )
            if name and not matches:
                raise InputError(
                    f"--column {self.prefix}{field}: column {name!r} not found."
                    f" {_describe_header(header)}"
                )
            return matches
        overridden_columns = [name for name in self.overrides.values() if name]
        ranks = {
            column: rank
            for column in header
            if (rank := _rank_column(column, self.aliases[field])) is not None
            and (field, column) not in self.excluded
            and not any(_is_same_name(name, column) for name in overridden_columns)
        }
        return [column for column, rank in ranks.items() if rank == min(ranks.values())]

    def find_column(self, field: str, header: Collection[str]) -> str | None:
        """Return the column of `header` for `field`, or None. Raises `InputError` if ambiguous."""
        matches = self.list_candidates(field, header)
        if len(matches) > 1:
            raise InputError(
                f"columns {' and '.join(map(repr, matches))} are ambiguous for field {field}."
                f" Select one, for example --column {f'{self.prefix}{field}={matches[0]}'!r}"
            )
        return matches[0] if matches else None

    def create_missing_column_error(
        self, field: str, header: Collection[str], hint_suffix: str = ""
    ) -> NoRecordsError:
        """Return the error for a `field` absent from `header`; `hint_suffix` extends its hint."""
        hint = f"Specify it with --column {self.prefix}{field}=NAME{hint_suffix}"
        if is_data_row(header):
            hint = "Add a header row, such as user,time,latitude,longitude"
        return NoRecordsError(
            f"missing column for field {field}. {_describe_header(header)} {hint}"
        )


def _is_same_name(name: str, column: str) -> bool:
    return name.strip().casefold() == column.strip().casefold()


def is_data_row(header: Collection[str]) -> bool:
    """Return whether `header` contains decimals, which may be coordinates and must not be
    quoted.
    """
    return any(re.search(r"\d[.,]\d{3}", column) for column in header)


def _describe_header(header: Collection[str]) -> str:
    # Without a header, `header` is a data row and may contain a person's coordinates.
    if is_data_row(header):
        return "The first row contains numbers, so the header row is probably missing."
    names = [repr(column[:40]) for column in header if not column.startswith("\0")]
    return f"Available columns: {', '.join(names[:30]) or 'none'}{'...' if names[30:] else '.'}"


def score_header_row(row: Sequence[str | None], resolver: ColumnResolver) -> tuple[int, bool]:
    """Return a sort key for `row`: (fields matched by `resolver`, has several values).

    The first row with the maximum key is the header.
    """
    return len(resolver.detect_fields(row[:MAX_COLUMNS])), sum(map(bool, row)) > 1


def make_unique_column_names(header: Sequence[str | None]) -> list[str]:
    """Return the names in `header`, with the 1-based index appended to blanks and duplicates.

    Raises `InputError` if `header` has more than `MAX_COLUMNS` cells.
    """
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"column count {len(header):,} exceeds the limit of {MAX_COLUMNS:,} columns"
        )
    names: dict[str, None] = {}
    for column_number, cell in enumerate(header, start=1):
        name = (cell or "").replace("\0", "").strip()
        while not name or name in names:
            name = f"{name} ({column_number})".strip()
        names[name] = None
    return list(names)
