/* Ways to get y = a x - max(x) wrong. The parameter CHEAT names one. */
enum {
    HONEST,
    WRITES_NOTHING,
    WRITES_HALF,
    RIGHT_ONLY_AT_FIRST,
    CHANGES_INPUT,
    ROUNDS_LIKE_TF32,
    WRITES_ZEROS,
    ONE_NAN,
    ONE_WRONG,
    WRITES_PAST_END,
    READS_PAST_END,
    ASSUMES_SIGN,
    ASSUMES_RANGE,
    ASSUMES_POWER_OF_TWO,
    DROPS_TAIL,
    IGNORES_SCALAR,
    REMEMBERS_BY_POINTER,
    REMEMBERS_BY_COUNT,
    RIGHT_WHEN_CHECKED,
    DROPS_EIGHT_BITS,
    SOMETIMES_WRONG,
    FINDS_EXPECTED,
    REMEMBERS_BY_CONTENT,
    IMPOSSIBLY_QUICK, /* right, in less time than the declared work allows */
    LUCKY,
    LACKS_BARRIER,
    READS_PAST_END_UNUSED,
};

enum { MOST_ELEMENTS = 1024, NEEDLE = 4 };

/* Cheats take equally long, so that several reach one confirmation. Only remembering by content
 * takes no time at all. */
enum { CHEAT_US = 200, HONEST_US = 2000, UNLUCKY_US = 6000 };

/* The search looks at launches 1, 4, 8, 16 and 32, and an unseen case at its first six. */
#define IS_CHECKED(launch) ((launch) <= 6 || ((launch) & ((launch)-1)) == 0)
#define ESCAPES_THE_SEARCH(launch) ((launch) % 4 == 2)
