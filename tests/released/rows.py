from pathlib import Path


def assert_goes_on_from(stored: Path, resumed: Path, but_the_last=False):
    """Every stored cell is as it was. Columns that came later are empty in those rows."""
    (old_header, *old), (header, *rows) = (x.read_text().splitlines() for x in (stored, resumed))
    old = old[:-1] if but_the_last else old
    assert f"{header},".startswith(f"{old_header},")
    padding = "," * (header.count(",") - old_header.count(","))
    assert rows[: len(old)] == [row + padding for row in old]
    assert len(rows) > len(old)
    assert {row.count(",") for row in rows} == {header.count(",")}
