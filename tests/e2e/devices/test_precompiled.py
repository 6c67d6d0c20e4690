"""A compiler precompiles a CUDA source's first headers, once it has met them twice."""

import glob
import re
import struct

import pytest
from mock_gpus import install_working_gpu
from support import affine_problem, affine_source, wait_until


@pytest.fixture
def gpu(lode):
    install_working_gpu(lode)
    return lode


def write(lode, preamble, prologue=""):
    problem = affine_problem("cuda", parameters={"STEP": [1, 2, 3, 4]}, include=["."])
    lode.write_problem(problem, affine_source("cuda", preamble, prologue))


def binaries(folder):
    """NVRTC's entries in the cache, from the table of 1,024 slots with which each pack begins.

    Their last 16 bytes are left out: the time of compiling, a count of no inputs, and a checksum.
    """
    packs = [path.read_bytes() for path in folder.glob("packs/*")]
    return {
        pack[offset : offset + size - 16]
        for pack in packs
        for _, offset, size in struct.iter_unpack("QII", pack[: 1024 * 16])
        if b".nv.info" in pack[offset : offset + size]
    }


def test_the_binaries_are_the_same(gpu):
    major, minor = re.search(r"NVRTC (\d+)\.(\d+)", gpu("devices").stdout).groups()
    if (int(major), int(minor)) < (12, 8):
        pytest.skip("needs NVRTC 12.8")
    write(gpu, "#include <cuda_fp16.h> /* two\nlines */", "y[0] = __half(STEP * __LINE__ * x[0]);")
    gpu.tune("--compilers", "4", "--compile-cache", "plain", run="plain.h5")

    scratch, awaited = gpu.folder / "scratch", gpu.folder / "awaited"
    scratch.mkdir()
    gpu.environment |= {"TMPDIR": str(scratch), "MOCK_AWAITED": str(awaited)}
    job = gpu.start_tuning("--compilers", "2", "--compile-cache", "precompiled")
    # Path.glob() would fail on a folder that the job removes meanwhile.
    wait_until(lambda: glob.glob("*/*/headers.pch", root_dir=scratch), "a precompiled header")
    awaited.touch()
    job.finish(0)
    plain = binaries(gpu.folder / "plain")
    assert len(plain) >= 4
    assert binaries(gpu.folder / "precompiled") == plain


QUOTE = "#define AS_IT_IS(...) #__VA_ARGS__\n#define QUOTE(...) AS_IT_IS(__VA_ARGS__)\n"


@pytest.mark.parametrize(
    ("header", "refused"),
    [
        ("#if STEP == 3\n#define BAD\n#endif\n#ifndef BAD\nenum { good = 1 };\n#endif", [3]),
        ("enum { good = STEP != 3 };", [3]),
        ("#undef STEP\n#define STEP 3\n#define good (STEP != 3)", [1, 2, 3, 4]),
        ("#define good (STEP != 3)", [3]),
        (QUOTE + "enum { good = QUOTE(STEP)[0] != '3' };", [3]),
    ],
    ids=["tests it", "uses it", "replaces it", "names it in a macro", "quotes it"],
)
def test_a_header_still_sees_each_value_of_a_parameter(gpu, header, refused):
    gpu.write("own.h", header + "\n")
    write(gpu, "#include <own.h>", 'static_assert(good, "");')
    gpu.tune("--compilers", "1", "--strategy", "exhaustive", status=(0, 3))
    failed = [trial["config"]["STEP"] for trial in gpu.searched() if trial["status"] != "ok"]
    assert sorted(failed) == refused
