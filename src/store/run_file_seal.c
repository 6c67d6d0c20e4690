#include "store/run_file_seal.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

enum { PIECE_BYTES = 1 << 20 };

struct seal {
    char mark[8];
    unsigned char checksum[4]; /* little-endian */
};

static struct seal seal_of(uLong sum)
{
    return (struct seal){{'L', 'O', 'D', 'E', 'S', 'E', 'A', 'L'},
                         {sum & 255, sum >> 8 & 255, sum >> 16 & 255, sum >> 24 & 255}};
}

void run_file_seal(struct text *image)
{
    struct seal seal = seal_of(crc32_z(0, (const Bytef *)image->data, image->size));
    text_append(image, &seal, sizeof seal);
}

enum seal_state run_file_seal_state(int descriptor, size_t size)
{
    struct seal found, expected = seal_of(0);
    if (size < sizeof found)
        return SEAL_ABSENT;
    size_t length = size - sizeof found, done = 0;
    if (pread(descriptor, &found, sizeof found, (off_t)length) != sizeof found)
        return SEAL_BROKEN;
    if (memcmp(found.mark, expected.mark, sizeof found.mark) != 0)
        return SEAL_ABSENT;
    Bytef *piece = memory_resize(NULL, PIECE_BYTES, 1);
    uLong sum = 0;
    while (done < length) {
        size_t wanted = length - done < PIECE_BYTES ? length - done : PIECE_BYTES;
        ssize_t got = pread(descriptor, piece, wanted, (off_t)done);
        if (got <= 0)
            break;
        sum = crc32_z(sum, piece, (size_t)got);
        done += (size_t)got;
    }
    free(piece);
    expected = seal_of(sum);
    return done < length || memcmp(&found, &expected, sizeof found) != 0 ? SEAL_BROKEN : SEAL_WHOLE;
}
