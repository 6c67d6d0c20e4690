/* Reads RUN.h5, trusting nothing in it. Missing columns get their missing value, and unknown ones
 * are never looked at. */
#include "store/run_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/run_file_hdf5.h"
#include "store/run_file_seal.h"

/* Deflate shrinks by at most 1032 to 1, which bounds what a length may claim. */
enum { GREATEST_COMPRESSION = 1100 };

struct reader {
    hid_t file;
    struct run *run;
    struct arena scratch; /* lasts for one column */
    struct error *error;
};

/* One dataset, read whole. */
struct cells {
    size_t count;
    const char **strings; /* if it holds strings */
    void *numbers;        /* if not */
};

static bool has_column(const struct reader *reader, const struct table *table, const char *name)
{
    hid_t group = H5Gopen2(reader->file, table->name, H5P_DEFAULT);
    /* A failed look-up counts as present, so that reading it reports the damage. */
    bool found = group < 0 || H5Lexists(group, name, H5P_DEFAULT) != 0;
    hdf5_close(group);
    return found;
}

static bool has_table(const struct reader *reader, const struct table *table)
{
    return H5Lexists(reader->file, table->name, H5P_DEFAULT) != 0;
}

/* HDF5 would clamp a number that does not fit, and so turn a row of -1 into row 0. */
static H5T_conv_ret_t refuse_misfit(H5T_conv_except_t exception, hid_t from, hid_t to, void *source,
                                    void *target, void *context)
{
    (void)from, (void)to, (void)source, (void)target, (void)context;
    return exception == H5T_CONV_EXCEPT_PRECISION ? H5T_CONV_UNHANDLED : H5T_CONV_ABORT;
}

static bool read_all(hid_t dataset, hid_t type, size_t count, void *out)
{
    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_type_conv_cb(transfer, refuse_misfit, NULL);
    bool read = count == 0 || H5Dread(dataset, type, H5S_ALL, H5S_ALL, transfer, out) >= 0;
    hdf5_close(transfer);
    return read;
}

static bool read_strings(struct arena *arena, hid_t dataset, hid_t stored, struct cells *cells)
{
    bool variable = H5Tis_variable_str(stored) > 0, read;
    size_t width = H5Tget_size(stored) + 1;
    hid_t type = hdf5_string_type(variable ? H5T_VARIABLE : width);
    H5Tset_cset(type, H5Tget_cset(stored));
    cells->strings = arena_new(arena, cells->count, sizeof *cells->strings);
    if (variable) {
        char **held = arena_new(arena, cells->count, sizeof *held);
        read = read_all(dataset, type, cells->count, held);
        for (size_t i = 0; read && i < cells->count; i++) {
            cells->strings[i] = held[i] ? arena_string(arena, held[i]) : "";
            H5free_memory(held[i]);
        }
    } else {
        char *block = arena_new(arena, cells->count, width);
        read = read_all(dataset, type, cells->count, block);
        for (size_t i = 0; i < cells->count; i++)
            cells->strings[i] = block + i * width;
    }
    hdf5_close(type);
    return read;
}

static bool read_length(hid_t dataset, size_t width, size_t *count)
{
    hid_t space = H5Dget_space(dataset);
    hsize_t length = 0;
    bool sound = H5Sget_simple_extent_ndims(space) == 1 &&
                 H5Sget_simple_extent_dims(space, &length, NULL) == 1 && length < UINT32_MAX &&
                 length * width <= GREATEST_COMPRESSION * H5Dget_storage_size(dataset);
    hdf5_close(space);
    *count = length;
    return sound;
}

/* Numbers are converted to `number_type`; strings are taken only if `or_strings`. */
static int read_cells(struct reader *reader, const struct table *table, const char *name,
                      hid_t number_type, bool or_strings, struct cells *cells)
{
    *cells = (struct cells){0};
    if (!has_column(reader, table, name))
        return error_set(reader->error, ERROR_INPUT, "/%s/%s is missing", table->name, name);
    const char *path = arena_printf(&reader->scratch, "/%s/%s", table->name, name);
    hid_t dataset = H5Dopen2(reader->file, path, H5P_DEFAULT), stored = H5Dget_type(dataset);
    bool read = stored >= 0 && read_length(dataset, H5Tget_size(stored), &cells->count);
    if (read && or_strings && H5Tget_class(stored) == H5T_STRING) {
        read = read_strings(&reader->scratch, dataset, stored, cells);
    } else if (read) {
        cells->numbers = arena_new(&reader->scratch, cells->count, H5Tget_size(number_type));
        read = read_all(dataset, number_type, cells->count, cells->numbers);
    }
    hdf5_close(stored);
    hdf5_close(dataset);
    return read ? 0 : error_set(reader->error, ERROR_INPUT, "%s cannot be read as a column", path);
}

static int store_texts(struct reader *reader, const struct table *table,
                       const struct column *column, struct cells cells, struct rows rows)
{
    struct cells labels = cells;
    const int64_t *codes = cells.numbers;
    if (codes) {
        const char *name = arena_printf(&reader->scratch, "%s" LABELS_SUFFIX, column->name);
        if (read_cells(reader, table, name, H5T_NATIVE_INT64, true, &labels) < 0)
            return -1;
    }
    for (size_t i = 0; i < rows.count; i++) {
        size_t label = codes ? (size_t)codes[i] : i;
        if (!labels.strings || label >= labels.count)
            return error_set(reader->error, ERROR_INPUT, "row %zu of /%s/%s has no label", i,
                             table->name, column->name);
        if (!cell_parse(&reader->run->arena, column, rows.items + i * table->row_size,
                        labels.strings[label]))
            return error_set(reader->error, ERROR_INPUT, "row %zu of /%s/%s cannot be '%.80s'", i,
                             table->name, column->name, labels.strings[label]);
    }
    return 0;
}

static void store_numbers(const struct table *table, const struct column *column,
                          const char *numbers, struct rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        char *row = rows.items + i * table->row_size;
        if (column->kind == COLUMN_BOOLEAN) {
            bool flag = numbers[i];
            CELL_SET(column, row, flag);
        } else {
            memcpy(row + column->offset, numbers + i * column->size, column->size);
        }
    }
}

static int read_column(struct reader *reader, const struct table *table,
                       const struct column *column, struct rows rows)
{
    if (!column->required && !has_column(reader, table, column->name)) {
        for (size_t i = 0; i < rows.count; i++)
            cell_set_missing(&reader->run->arena, column, rows.items + i * table->row_size);
        return 0;
    }
    bool is_text = column_is_text(column);
    struct cells cells;
    if (read_cells(reader, table, column->name,
                   is_text ? H5T_NATIVE_INT64 : hdf5_number_type(column), is_text, &cells) < 0)
        return -1;
    if (cells.count != rows.count)
        return error_set(reader->error, ERROR_INPUT, "/%s/%s has %zu rows, but its table has %zu",
                         table->name, column->name, cells.count, rows.count);
    if (is_text)
        return store_texts(reader, table, column, cells, rows);
    store_numbers(table, column, cells.numbers, rows);
    return 0;
}

static int read_columns(struct reader *reader, const struct table *table, struct rows rows);

/* The items of all the lists share one array, of which each parent gets its slice. */
static int read_list(struct reader *reader, const struct table *parent_table,
                     const struct column *column, struct rows parents)
{
    const struct table *table = column->table;
    bool present = has_table(reader, table);
    struct cells cells = {0};
    if (present && read_cells(reader, table, table->owner, H5T_NATIVE_INT64, false, &cells) < 0)
        return -1;
    const int64_t *owners = cells.numbers;
    struct rows all = {.items = arena_new(&reader->run->arena, cells.count, table->row_size)};
    for (size_t i = 0; i < parents.count; i++) {
        struct rows list = {.items = all.items + all.count * table->row_size};
        for (; all.count < cells.count && owners[all.count] == (int64_t)i; all.count++)
            list.count++;
        list_set(column, parents.items + i * parent_table->row_size, list);
    }
    if (all.count < cells.count)
        return error_set(reader->error, ERROR_INPUT,
                         "row %zu of /%s/%s is out of order, or refers to no row of /%s", all.count,
                         table->name, table->owner, parent_table->name);
    return present ? read_columns(reader, table, all) : 0;
}

static int read_columns(struct reader *reader, const struct table *table, struct rows rows)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        arena_free(&reader->scratch);
        if (column->kind == COLUMN_NUMBER)
            continue;
        if (column->kind == COLUMN_LIST ? read_list(reader, table, column, rows) < 0
                                        : read_column(reader, table, column, rows) < 0)
            return -1;
    }
    return 0;
}

static int read_table(struct reader *reader, const struct table *table)
{
    if (!has_table(reader, table))
        return 0;
    struct cells first;
    if (read_cells(reader, table, table->columns[0].name, H5T_NATIVE_INT64, true, &first) < 0)
        return -1;
    table_extend(reader->run, table, first.count);
    return read_columns(reader, table, table_rows(reader->run, table));
}

static bool read_attribute(hid_t file, const char *name, hid_t type, void *value)
{
    hid_t attribute = H5Aopen(file, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    bool read = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    hdf5_close(space);
    hdf5_close(attribute);
    return read;
}

static bool is_lode_run(hid_t file)
{
    hid_t string = hdf5_string_type(H5T_VARIABLE);
    char *format = NULL;
    bool ours = read_attribute(file, "format", string, &format) && format &&
                strcmp(format, RUN_FORMAT_NAME) == 0;
    H5free_memory(format);
    hdf5_close(string);
    return ours;
}

static int read_content(struct reader *reader, struct run_file *out)
{
    hid_t file = reader->file;
    int64_t minimum;
    if (!is_lode_run(file))
        return error_set(reader->error, ERROR_INPUT, "an HDF5 file, but not a lode run");
    if (!read_attribute(file, "minimum_reader_version", H5T_NATIVE_INT64, &minimum) ||
        !read_attribute(file, "format_version", H5T_NATIVE_INT64, &out->format_version))
        return error_set(reader->error, ERROR_INPUT, "damaged: it has no format version");
    if (minimum > RUN_FORMAT_VERSION)
        return error_set(reader->error, ERROR_INPUT,
                         "written by a newer lode: it needs a reader of format %" PRId64
                         ", and lode " LODE_VERSION " reads up to format %d",
                         minimum, RUN_FORMAT_VERSION);
    if (!read_attribute(file, "run_id", H5T_NATIVE_UINT64, &out->stamp.run) ||
        !read_attribute(file, "revision_id", H5T_NATIVE_UINT64, &out->stamp.revision))
        return error_set(reader->error, ERROR_INPUT, "damaged: it has no run_id or revision_id");
    out->unfinished = H5Aexists(file, "unfinished") > 0;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        if (read_table(reader, &run_tables[i]) < 0)
            return error_context(reader->error, "damaged");
    if (schema_finish_reading(reader->run, reader->error) < 0)
        return error_context(reader->error, "damaged");
    return 0;
}

/* HDF5 would report all of these alike, and would wait for ever on a pipe. */
static int check_bytes(const char *path, bool *was_edited, struct error *error)
{
    static const char signature[] = "\x89HDF\r\n\x1a\n";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_errno(error, ERROR_INPUT, "%s", path);
    struct stat facts;
    char start[sizeof signature] = "";
    bool regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    ssize_t got = regular ? read(descriptor, start, sizeof start - 1) : 0;
    enum seal_state seal =
        regular ? run_file_seal_state(descriptor, (size_t)facts.st_size) : SEAL_ABSENT;
    close(descriptor);
    *was_edited = seal == SEAL_ABSENT;
    if (seal == SEAL_BROKEN)
        return error_set(error, ERROR_INPUT,
                         "%s: damaged: its checksum is wrong; if it is a copy, copy it again",
                         path);
    if (strcmp(start, signature) == 0)
        return 0;
    return error_set(error, ERROR_INPUT, "%s: not a lode run: %s", path,
                     !regular   ? "it is not a regular file"
                     : got == 0 ? "it is empty"
                                : "it is not an HDF5 file");
}

static int read_file(const char *path, struct run_file *file, struct error *error)
{
    struct reader reader = {.file = hdf5_open(path), .error = error};
    if (reader.file < 0)
        return error_set(error, ERROR_INPUT,
                         "%s: truncated or damaged: HDF5 cannot open it; if it is a copy, copy it "
                         "again",
                         path);
    reader.run = run_create();
    int result = read_content(&reader, file);
    arena_free(&reader.scratch);
    H5Fclose(reader.file);
    if (result < 0) {
        run_free(reader.run);
        return error_context(error, "%s", path);
    }
    file->run = reader.run;
    return 0;
}

int run_file_read(const char *path, struct run_file *file, struct error *error)
{
    *file = (struct run_file){0};
    if (check_bytes(path, &file->was_edited, error) < 0)
        return -1;
    hdf5_enter();
    int result = read_file(path, file, error);
    hdf5_leave();
    return result;
}
