import pytest
import typer
from typer.testing import CliRunner

from beatenpath.errors import InputError
from beatenpath.reading.files import read_records
from beatenpath.reading.options import DateOrder, ReadOptions
from beatenpath_services.cli.input_options import add_read_options
from tests.reading.samples import VALID_CSV, write_file


def invoke_command(command, *arguments):
    app = typer.Typer()
    app.command()(add_read_options(command))
    CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_with_read_options_passes_options_and_command_arguments():
    calls = []

    def record_call(city: str, *, read_options: ReadOptions):
        calls.append((city, read_options))

    invoke_command(
        record_call, "pisa", "--column", "Lat=y", "--column", "tags=", "--date-order", "day-first"
    )
    assert calls == [
        ("pisa", ReadOptions({"lat": "y", "tags": ""}, date_order=DateOrder.DAY_FIRST))
    ]


@pytest.mark.parametrize(
    "option",
    ["--column=latitude", "--column=height=z", "--time-zone=Rome", "--encoding=base64"],
)
def test_error_names_invalid_option(tmp_path, option):
    def read_input(*, read_options: ReadOptions):
        read_records(write_file(tmp_path, VALID_CSV), read_options)

    with pytest.raises(InputError, match=option.partition("=")[0]):
        invoke_command(read_input, option)
