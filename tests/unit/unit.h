/* cmocka, after the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* cmocka leaves a failed test by longjmp, which the static analyser cannot see. */
#ifdef __clang_analyzer__
#undef assert_non_null
#undef fail
#define assert_non_null(pointer) ((pointer) ? (void)0 : __builtin_trap())
#define fail() __builtin_trap()
#endif
