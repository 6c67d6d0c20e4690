/* Writes the WGSL that counts a shader's workgroup memory, and the WGSL that zeroes it. */
#pragma once

#include "core/problem/wgsl.h"

/* Prints an expression for the bytes of the workgroup variables that are marked as used, as WebGPU
 * counts them. That is a multiple of WGSL_WORKGROUP_STEP, and never too much. */
enum { WGSL_WORKGROUP_STEP = 16 };
void wgsl_print_workgroup_bytes(struct text *out, const struct wgsl_module *module);

/* Prints the text, with code that has each entry zero its workgroup variables first. Every line
 * keeps its number. */
void wgsl_print_zeroing(struct text *out, const char *text);
