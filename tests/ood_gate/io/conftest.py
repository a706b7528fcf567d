import openpyxl
import pytest

from ood_gate.io import open_table


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes a file from text or bytes, or a workbook from a dict of sheets."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            workbook = openpyxl.Workbook()
            workbook.remove(workbook.active)
            for title, rows in content.items():
                sheet = workbook.create_sheet(title)
                sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
                for row in rows:
                    sheet.append(row)
            workbook.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_inputs():
    """Return a function that reads the named or inferred input column of a source."""

    def read_inputs(source, column=None, **options):
        with open_table(source, columns=[column], **options) as table:
            return table.read_inputs(table.get_input_column(column))

    return read_inputs
