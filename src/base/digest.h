/* SHA-256 over tagged fields. A field is hashed as its tag and its content, each preceded by its
 * length as eight little-endian bytes, so no two sequences of fields read alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct digest {
    uint8_t bytes[32];
};

struct digest_hex {
    char text[65];
};

struct hasher {
    struct evp_md_ctx_st *context;
};

/* `domain` names what is hashed and its version, as in "variant/1". */
struct hasher hasher_begin(const char *domain);
void hasher_bytes(struct hasher *hasher, const char *tag, const void *data, size_t size);
void hasher_string(struct hasher *hasher, const char *tag, const char *string);
void hasher_integer(struct hasher *hasher, const char *tag, int64_t integer);
void hasher_real(struct hasher *hasher, const char *tag, double real);
void hasher_digest(struct hasher *hasher, const char *tag, struct digest digest);
struct digest hasher_end(struct hasher *hasher);

bool digest_equal(struct digest a, struct digest b);
struct digest_hex digest_hex(struct digest digest);
/* False unless `hex` is exactly 64 hexadecimal digits. */
bool digest_parse(const char *hex, struct digest *digest);
/* The first eight bytes, in the order that digest_hex prints them. */
uint64_t digest_prefix(struct digest digest);
/* CRC-32, for finding torn writes. */
uint32_t checksum_of(struct bytes bytes);
