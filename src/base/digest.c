#include "base/digest.h"

#include <endian.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char hex_digits[] = "0123456789abcdef";

static void add_counted(struct hasher *hasher, const void *data, size_t size)
{
    uint64_t length = htole64(size);
    EVP_DigestUpdate(hasher->context, &length, sizeof length);
    EVP_DigestUpdate(hasher->context, data, size);
}

struct hasher hasher_begin(const char *domain)
{
    struct hasher hasher = {EVP_MD_CTX_new()};
    if (!hasher.context || !EVP_DigestInit_ex(hasher.context, EVP_sha256(), NULL))
        abort(); /* out of memory */
    hasher_string(&hasher, "lode", domain);
    return hasher;
}

void hasher_bytes(struct hasher *hasher, const char *tag, const void *data, size_t size)
{
    add_counted(hasher, tag, strlen(tag));
    add_counted(hasher, data, size);
}

void hasher_string(struct hasher *hasher, const char *tag, const char *string)
{
    hasher_bytes(hasher, tag, string, strlen(string));
}

void hasher_integer(struct hasher *hasher, const char *tag, int64_t integer)
{
    uint64_t bits = htole64((uint64_t)integer);
    hasher_bytes(hasher, tag, &bits, sizeof bits);
}

void hasher_real(struct hasher *hasher, const char *tag, double real)
{
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    hasher_integer(hasher, tag, bits);
}

void hasher_digest(struct hasher *hasher, const char *tag, struct digest digest)
{
    hasher_bytes(hasher, tag, digest.bytes, sizeof digest.bytes);
}

struct digest hasher_end(struct hasher *hasher)
{
    struct digest digest = {{0}};
    EVP_DigestFinal_ex(hasher->context, digest.bytes, NULL);
    EVP_MD_CTX_free(hasher->context);
    hasher->context = NULL;
    return digest;
}

bool digest_equal(struct digest a, struct digest b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

struct digest_hex digest_hex(struct digest digest)
{
    struct digest_hex hex = {{0}};
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        hex.text[2 * i] = hex_digits[digest.bytes[i] >> 4];
        hex.text[2 * i + 1] = hex_digits[digest.bytes[i] & 15];
    }
    return hex;
}

bool digest_parse(const char *hex, struct digest *digest)
{
    size_t digits = 2 * sizeof digest->bytes;
    if (strspn(hex, hex_digits) != digits || hex[digits])
        return false;
    for (size_t i = 0; i < sizeof digest->bytes; i++) {
        char pair[] = {hex[2 * i], hex[2 * i + 1], '\0'};
        digest->bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}

uint64_t digest_prefix(struct digest digest)
{
    uint64_t prefix;
    memcpy(&prefix, digest.bytes, sizeof prefix);
    return be64toh(prefix);
}

uint32_t checksum_of(struct bytes bytes)
{
    const void *data = bytes.data;
    return (uint32_t)crc32_z(0, data, bytes.size);
}
