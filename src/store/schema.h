/* The tables of a run, described once. Copying, the journal and HDF5 all follow these
 * descriptions, so a new column is a field in run.h, a line in schema.c and a line in
 * docs/reference/formats.md. Journals rely on released columns keeping their order, type and words.
 */
#pragma once

#include <string.h>

#include "store/run.h"

enum column_kind {
    COLUMN_SIGNED,   /* int32_t or int64_t; missing is -1 */
    COLUMN_UNSIGNED, /* uint32_t or uint64_t */
    COLUMN_ROW,      /* uint32_t: a row of `table` */
    COLUMN_BOOLEAN,
    COLUMN_REAL,   /* missing is NaN */
    COLUMN_NUMBER, /* a struct value as a double, for other programs; never read back */
    COLUMN_ENUM,   /* stored as its label */
    COLUMN_ID,     /* uint64_t, stored in hexadecimal */
    COLUMN_DIGEST,
    COLUMN_TEXT,  /* a string that the run owns */
    COLUMN_NAME,  /* an interned string */
    COLUMN_BYTES, /* struct bytes that hold text */
    COLUMN_VALUE, /* struct value, stored as text; the column of its kind comes first */
    COLUMN_LIST,  /* an array, whose items are rows of `table` */
};

struct column {
    const char *name;
    enum column_kind kind;
    size_t offset, size; /* of the field in its row */
    bool required;       /* a file without it is damaged, not just older */
    bool coded;          /* its strings repeat, so each is stored once */
    const char *const *labels;
    unsigned label_count;
    const struct table *table;
    size_t count_offset; /* of a list's length */
};

struct table {
    const char *name;
    size_t row_size, column_count;
    /* The first is required, and tells how many rows a file holds. */
    const struct column *columns;
    size_t run_offset; /* of its array in struct run, unless it holds the items of lists */
    const char *owner; /* for such items, the column that gives the owning row */
};

/* In this order, rows refer only to earlier tables. */
enum table_id {
    TABLE_JOBS,
    TABLE_PROBLEMS,
    TABLE_DEVICES,
    TABLE_STUDIES,
    TABLE_OPENINGS,
    TABLE_TRIALS,
    TABLE_ENDINGS,
    TABLE_CHECKS,
    TABLE_PROPOSALS,
    TABLE_REPLIES,
    TABLE_ATTEMPTS,
    TABLE_INPUTS,
    TABLE_COUNT
};
extern const struct table run_tables[TABLE_COUNT];

/* Any of the arrays of struct run, or a list. */
struct rows {
    char *items;
    size_t count, capacity;
};

struct rows table_rows(const struct run *run, const struct table *table);
/* Appends zeroed rows, and gives the first. */
char *table_extend(struct run *run, const struct table *table, size_t count);
/* Fails unless all rows refer to rows that exist. Gives crossing trials their own phase. */
int schema_finish_reading(struct run *run, struct error *error);

struct rows list_get(const struct column *column, const char *row);
void list_set(const struct column *column, char *row, struct rows items);

/* Replaces all that the row points to by copies in the arena. */
void row_own(struct arena *arena, const struct table *table, char *row);
void row_wire(struct wire *wire, const struct table *table, char *row);
void cell_wire(struct wire *wire, const struct column *column, char *row);

/* Copies between a row's field and a variable of the field's type. */
#define CELL_GET(variable, column, row)                                                            \
    memcpy(&(variable), (row) + (column)->offset, sizeof(variable))
#define CELL_SET(column, row, variable)                                                            \
    memcpy((row) + (column)->offset, &(variable), sizeof(variable))

bool column_is_text(const struct column *column);
bool column_find_label(const struct column *column, const char *text, unsigned *label);
/* For columns that are text. The result may live in `scratch`. */
const char *cell_text(const struct column *column, const char *row, struct text *scratch);
/* False if the column cannot hold it. */
bool cell_parse(struct arena *arena, const struct column *column, char *row, const char *text);
/* For a zeroed row whose file lacks the column. */
void cell_set_missing(struct arena *arena, const struct column *column, char *row);
