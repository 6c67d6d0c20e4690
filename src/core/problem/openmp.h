/* Tells whether a variant uses OpenMP, and how many threads it may have. */
#pragma once

#include "core/problem/problem.h"

/* Whether its source or one of its headers has a directive. */
bool openmp_is_in(const struct variant *variant);
/* Whether one of its options turns OpenMP on or off, in any configuration. */
bool openmp_is_chosen(const struct variant *variant);
bool openmp_is_enabled(const char *const *options, size_t count);
/* The most threads that this process's variables allow; 0 if they do not say. */
int32_t openmp_thread_limit(void);
