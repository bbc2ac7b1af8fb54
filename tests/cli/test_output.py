import json

import pytest
from typer.testing import CliRunner

from beatenpath_services.cli.commands import app
from beatenpath_services.cli.output import print_json, print_table, print_text, sanitise_line

CONTROL_CHARACTERS = "\x00\x1b\r\x7f\x9b\u061c\u200e\u200f\u202a\u202e\u2066\u2069\u2028\uffff"


def test_text_and_table_output_strip_control_characters(capsys):
    print_text(CONTROL_CHARACTERS)
    print_text(CONTROL_CHARACTERS, err=True)
    print_table(
        CONTROL_CHARACTERS,
        [CONTROL_CHARACTERS, CONTROL_CHARACTERS],
        [[CONTROL_CHARACTERS, CONTROL_CHARACTERS]],
    )
    assert set("".join(capsys.readouterr())).isdisjoint(CONTROL_CHARACTERS)


def test_json_escapes_control_characters_and_keeps_value(capsys):
    print_json({"name": CONTROL_CHARACTERS + "\n"})
    output = capsys.readouterr().out
    assert set(output).isdisjoint(CONTROL_CHARACTERS)
    assert json.loads(output) == {"name": CONTROL_CHARACTERS + "\n"}


def test_printable_keeps_joiners():
    text = "\u0645\u06cc\u200c\u0631\u0648\u0645 \U0001f469\u200d\U0001f3a8"
    assert sanitise_line(text) == text


@pytest.mark.parametrize("argument", ["a\u202eb", "--a\u202eb"])
def test_usage_error_strips_bidi_controls_from_argument(argument):
    result = CliRunner().invoke(app, ["models", "list", argument])
    assert result.exit_code == 2
    assert "\u202e" not in result.output
