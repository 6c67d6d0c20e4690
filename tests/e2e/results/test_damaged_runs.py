"""A run that is cut short, damaged, foreign or newer is refused, and left as it was."""

import h5py
from support import RUN, affine_problem

BAD = "bad.h5"
MODEL = ("--llm-spool", "spool", "--allow-host-code")
READERS = [
    ("best", BAD),
    ("explain", BAD),
    ("compare", BAD),
    ("history", BAD),
    ("patterns", BAD),
    ("report", BAD, "-o", "report.html"),
    ("export", BAD, "--format", "jsonl"),
    ("reproduce", BAD, "0"),
    ("import", BAD, "-o", "import.h5"),
    ("import", RUN, "-o", BAD),
    ("tune", "problem.json", "-o", BAD),
    ("tune", "--replay", BAD, "-o", "replay.h5"),
    ("tune", "problem.json", "--warm-start", BAD, "-o", "warm.h5"),
    ("optimize", "problem.json", "-o", BAD, *MODEL),
    ("optimize", "problem.json", "-o", "again.h5", "--llm-replay", BAD, "--allow-host-code"),
]


def test_every_command_refuses(lode):
    lode.write_problem(affine_problem())
    lode.write("table.json", {"tune_params_keys": ["P"], "cache": {"0": {"P": 0, "time": 1}}})
    lode("import", "table.json", "-o", RUN)
    whole, bad = (lode.folder / RUN).read_bytes(), lode.folder / BAD

    def assert_refused(cause):
        before = bad.read_bytes()
        for command in READERS:
            stderr = lode(*command, status=2).stderr
            assert f"{BAD}: {cause}" in stderr and "HDF5-DIAG" not in stderr, command
        assert bad.read_bytes() == before

    bad.write_bytes(whole[: len(whole) // 2])
    assert_refused("truncated")
    bad.write_bytes(whole.replace(b"GCOL\1\0\0\0\0", b"GCOL\1\0\0\0\xff"))
    assert_refused("damaged: its checksum is wrong")
    with h5py.File(bad, "w") as file:
        file["trials"] = [1, 2, 3]
    assert_refused("an HDF5 file, but not a lode run")
    bad.write_bytes(whole)
    with h5py.File(bad, "r+") as file:
        file.attrs["minimum_reader_version"] = 99
    assert_refused("written by a newer lode")


def test_an_edited_run_is_not_taken_for_a_damaged_one(lode):
    lode.write("table.json", {"tune_params_keys": ["P"], "cache": {"0": {"P": 0, "time": 1}}})
    lode("import", "table.json", "-o", RUN)
    with h5py.File(lode.folder / RUN, "r+") as file:
        file["trials/time_ms"][0] = 2.5  # in place, so the file does not grow
    assert lode.best()["time_ms"] == 2.5


def test_what_another_program_added_outlasts_a_resume(lode):
    lode.write_problem(affine_problem())
    lode.tune("--budget", "1")
    with h5py.File(lode.folder / RUN, "r+") as file:
        file["notes"] = [1, 2, 3]
    (lode.folder / RUN).chmod(0o600)
    assert f"is kept as {RUN}.edited.h5" in lode.tune().stderr
    lode.tune()
    (copy,) = lode.folder.glob("*.edited*")
    assert copy.stat().st_mode & 0o777 == 0o600
    with h5py.File(copy) as file:
        assert list(file["notes"]) == [1, 2, 3]
