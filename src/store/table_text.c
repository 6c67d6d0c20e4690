/* A table's text, from a plain or a gzipped file. */
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/encoding.h"
#include "store/table.h"
#include "store/table_format.h"

enum { CHUNK = 1 << 20 };

/* zlib passes through what is not gzipped. */
static int read_bytes(const char *path, struct text *bytes, bool *complete, struct error *error)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return error_errno(error, ERROR_INPUT, "%s", path);
    gzbuffer(file, CHUNK / 8);
    int got, code;
    while (bytes->size <= TABLE_BYTE_LIMIT &&
           (got = gzread(file, text_reserve(bytes, CHUNK), CHUNK)) > 0)
        text_resize(bytes, bytes->size + (size_t)got);
    text_resize(bytes, bytes->size);
    int cause = errno;
    gzerror(file, &code);
    gzclose(file);
    *complete = code != Z_BUF_ERROR;
    if (code == Z_ERRNO)
        return error_set(error, ERROR_INPUT, "%s: %s", path, strerror(cause));
    if (code != Z_OK && code != Z_BUF_ERROR)
        return error_set(error, ERROR_INPUT, "%s: its gzip data is damaged", path);
    if (bytes->size > TABLE_BYTE_LIMIT)
        return error_set(error, ERROR_INPUT, "%s: its text is larger than the limit of %zu GiB",
                         path, TABLE_BYTE_LIMIT >> 30);
    return 0;
}

/* Nearly every table is, and then needs no second copy. */
static bool is_ascii(const struct text *text)
{
    uint64_t bits = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= text->size; at += sizeof word) {
        memcpy(&word, text->data + at, sizeof word);
        bits |= word;
    }
    for (; at < text->size; at++)
        bits |= (unsigned char)text->data[at];
    return !(bits & UINT64_C(0x8080808080808080)) && strlen(text_string(text)) == text->size;
}

int table_text_read(const char *path, struct text *text, bool *complete, struct error *error)
{
    if (read_bytes(path, text, complete, error) < 0)
        return -1;
    if (is_ascii(text))
        return 0;
    struct text bytes = *text;
    *text = (struct text){0};
    encoding_to_utf8(text, text_bytes(&bytes));
    text_free(&bytes);
    /* A power cut can leave zeros at the end of a file, but not within it. */
    while (text->size && !text->data[text->size - 1])
        text_resize(text, text->size - 1);
    if (strlen(text_string(text)) < text->size)
        return error_set(error, ERROR_INPUT,
                         "%s: neither a lode run nor a table of results: it is not text", path);
    return 0;
}
