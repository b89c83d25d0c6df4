from scripts.write_reference import PAGE, reference


def test_the_reference_is_as_the_commands_are():
    assert PAGE.read_text() == reference(), "Run python scripts/write_reference.py"
