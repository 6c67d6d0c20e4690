/* The functions that lode takes from NVRTC, declared here so that it builds with no toolkit.
 * tests/e2e/test_declarations.py holds them against the vendor's header. */
#pragma once

#include <stddef.h>

#ifndef RTC_VENDOR_TYPES
typedef struct rtc_opaque_program *rtc_program;
typedef unsigned rtc_result;
#endif

enum { RTC_SUCCESS = 0, RTC_OUT_OF_MEMORY = 1, RTC_BUILTIN_FAILURE = 7 };

/* X(our name, NVRTC's name, result, parameters) */
#define RTC_FUNCTIONS(X)                                                                           \
    X(version, nvrtcVersion, rtc_result, (int *, int *))                                           \
    X(error_string, nvrtcGetErrorString, const char *, (rtc_result))                               \
    X(create, nvrtcCreateProgram, rtc_result,                                                      \
      (rtc_program *, const char *, const char *, int, const char *const *, const char *const *))  \
    X(destroy, nvrtcDestroyProgram, rtc_result, (rtc_program *))                                   \
    X(add_name, nvrtcAddNameExpression, rtc_result, (rtc_program, const char *))                   \
    X(compile, nvrtcCompileProgram, rtc_result, (rtc_program, int, const char *const *))           \
    X(log_size, nvrtcGetProgramLogSize, rtc_result, (rtc_program, size_t *))                       \
    X(log, nvrtcGetProgramLog, rtc_result, (rtc_program, char *))                                  \
    X(code_size, nvrtcGetCUBINSize, rtc_result, (rtc_program, size_t *))                           \
    X(code, nvrtcGetCUBIN, rtc_result, (rtc_program, char *))                                      \
    X(lowered_name, nvrtcGetLoweredName, rtc_result, (rtc_program, const char *, const char **))
