/* NVRTC has no C library, yet kernels written for nvcc include its headers. These stand in. */
#pragma once

enum { RTC_HEADER_COUNT = 18 };

extern const char *const rtc_header_names[RTC_HEADER_COUNT];
extern const char *const rtc_header_texts[RTC_HEADER_COUNT];
