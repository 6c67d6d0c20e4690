"""lode declares the vendor functions that it loads. These hold them against the real headers."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[2] / "src"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"

CUDA_DRIVER = """
#include <cuda.h>
#define GPU_VENDOR_TYPES
typedef CUresult gpu_result;
typedef CUdevice_attribute gpu_device_attribute;
typedef CUfunction_attribute gpu_function_attribute;
typedef CUdeviceptr gpu_address;
typedef CUcontext gpu_context;
typedef CUmodule gpu_module;
typedef CUfunction gpu_function;
typedef CUstream gpu_stream;
typedef CUevent gpu_event;
typedef CUuuid gpu_uuid;
#include "device/gpu_api.h"
_Static_assert(sizeof(CUresult) == 4 && sizeof(CUdeviceptr) == 8 && sizeof(CUuuid) == 16, "sizes");
#define X(name, cuda, value) _Static_assert(cuda == value, #cuda);
GPU_CONSTANTS(X)
#undef X
#define X(name, cuda, optional, parameters) gpu_result(*our_##name) parameters = cuda;
GPU_FUNCTIONS(X)
"""

NVRTC = """
#include <nvrtc.h>
#define RTC_VENDOR_TYPES
typedef nvrtcProgram rtc_program;
typedef nvrtcResult rtc_result;
#include "device/rtc_api.h"
_Static_assert((int)RTC_OUT_OF_MEMORY == NVRTC_ERROR_OUT_OF_MEMORY, "memory");
_Static_assert((int)RTC_BUILTIN_FAILURE == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, "builtin");
#define X(name, vendor, result, parameters) result(*our_##name) parameters = vendor;
RTC_FUNCTIONS(X)
"""


def complaints(source, *options):
    command = ["cc", "-fsyntax-only", "-Werror", "-xc", "-", "-I", SOURCES, *options]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr


@pytest.mark.parametrize("source", [CUDA_DRIVER, NVRTC], ids=["driver", "nvrtc"])
def test_cuda_declarations_agree_with_the_toolkit(source):
    if not (CUDA / "nvrtc.h").exists():
        pytest.skip("needs the CUDA toolkit's headers")
    assert complaints(source, "-isystem", CUDA) == ""
    wrong = source.replace("(*our_##name) parameters", "(*our_##name)(float)")
    assert "incompatible" in complaints(wrong, "-isystem", CUDA)
