#include <math.h>

#include "draft/kernel_private.h"

bool kernel_counts_have(const struct kernel *kernel, size_t atom)
{
    for (size_t i = 0; i < kernel->operand_count; i++)
        if (!kernel->operands[i].is_shared && sum_has(kernel->operands[i].count, atom))
            return true;
    return false;
}

/* For `bins[data[i]]`: gives the range of the data, and makes that their fill. Else 0. */
static struct sum bound_by_data(struct kernel *kernel, struct sum index)
{
    for (size_t atom = FIRST_FREE_ATOM; atom < kernel->atom_count; atom++) {
        int from = kernel->atoms[atom].loaded_from;
        if (from == NO_BUFFER || !sum_has(index, atom) ||
            !sum_equal(index, sum_atom(kernel->arena, atom)))
            continue;
        struct kernel_operand *data = &kernel->operands[from];
        if (!data->fill_end.count) {
            data->fill_end = sum_number(kernel->arena, data->type == DTYPE_INT8 ? 128 : 256);
            draft_unsettle(
                kernel->draft,
                "%s: it holds indices. Their range, 0 to %.0f, is a guess, and so is the "
                "count of what they index.",
                data->name, kernel_value(kernel, data->fill_end) - 1);
        }
        return data->fill_end;
    }
    return (struct sum){0};
}

/* To one product if that is enough, as when the last row is only partly used. */
static struct sum round_up(struct kernel *kernel, struct sum end)
{
    for (size_t i = 0; i < end.count; i++)
        if (kernel_value(kernel, sum_term(end, i)) >= fmax(kernel_value(kernel, end), 1))
            return sum_term(end, i);
    return sum_positive(kernel->arena, end);
}

/* False if some use cannot be followed. */
static bool count_by_uses(struct kernel *kernel, int buffer)
{
    struct kernel_operand *operand = &kernel->operands[buffer];
    bool is_complete = !operand->escapes;
    for (const struct use *use = kernel->uses; use; use = use->next) {
        if (use->buffer != buffer || (operand->is_shared && !use->writes))
            continue;
        struct sum last = kernel_bound(kernel, use->index, use->scope.facts);
        struct sum end = kernel_has_kind(kernel, last, ATOM_VARYING)
                             ? bound_by_data(kernel, last)
                             : sum_shift(kernel->arena, last, 1);
        struct sum whole = round_up(kernel, end);
        is_complete &= whole.count > 0;
        operand->is_partly_written |= use->writes && end.count != 1;
        if (kernel_value(kernel, whole) > kernel_value(kernel, operand->count))
            operand->count = whole;
    }
    return is_complete;
}

/* The product of the sizes is enough for any dense array over them. Few arrays have more than four
 * dimensions, and all sizes get one value, so four of them will do. */
static struct sum guess_count(struct kernel *kernel)
{
    struct sum product = sum_number(kernel->arena, 1);
    for (size_t atom = FIRST_FREE_ATOM, factors = 0; atom < kernel->atom_count; atom++)
        if (kernel->atoms[atom].kind == ATOM_SIZE && ++factors <= 4)
            product = sum_multiply(kernel->arena, product, sum_atom(kernel->arena, atom));
    if (kernel_has_kind(kernel, product, ATOM_SIZE))
        return product;
    return sum_atom(kernel->arena,
                    kernel_add_atom(kernel, ATOM_SIZE, "elements", PROVISIONAL_SIZE));
}

static void decide_shared_bytes(struct kernel *kernel, int buffer)
{
    struct kernel_operand *array = &kernel->operands[buffer];
    struct sum threads = sum_number(kernel->arena, 1);
    for (int axis = 0; axis < kernel->axes; axis++)
        threads = sum_multiply(kernel->arena, threads, kernel->block[axis]);
    bool is_known = count_by_uses(kernel, buffer) && array->count.count;
    if (!array->count.count)
        array->count = threads;
    if (!is_known)
        draft_unsettle(kernel->draft, "%s: the size of this shared memory is a guess.",
                       array->name);
    if (kernel->source->language == LANGUAGE_OPENCL)
        return;
    kernel->shared_bytes =
        sum_multiply(kernel->arena, array->count,
                     sum_number(kernel->arena, (double)dtype_size(array->type) * array->lanes));
}

static void decide_count(struct kernel *kernel, int buffer)
{
    struct kernel_operand *operand = &kernel->operands[buffer];
    operand->is_written = !operand->is_const && (operand->is_written || operand->escapes);
    if (!operand->count.count && !count_by_uses(kernel, buffer)) {
        struct sum guess = guess_count(kernel);
        /* A matrix that some uses show is likelier than an array over three sizes. */
        bool is_matrix =
            kernel_value(kernel, operand->count) >= PROVISIONAL_SIZE * PROVISIONAL_SIZE;
        if (!is_matrix && kernel_value(kernel, guess) > kernel_value(kernel, operand->count))
            operand->count = guess;
        operand->is_partly_written = kernel->has_guessed_shape = true;
        operand->remark = "CHECK: a guess";
        draft_unsettle(
            kernel->draft, "%s: its count%s a guess, as not every use could be followed.",
            operand->name, operand->escapes && operand->is_written ? " and access are" : " is");
    }
    if (operand->has_pointers || (operand->has_integers && operand->is_read))
        draft_unsettle(kernel->draft, "%s: give its %s a \"fill\" that the kernel can work with.",
                       operand->name, operand->has_pointers ? "pointers" : "integer members");
    operand->count =
        sum_multiply(kernel->arena, operand->count, sum_number(kernel->arena, operand->lanes));
}

int kernel_decide_counts(struct kernel *kernel, struct error *error)
{
    bool has_output = false;
    for (int i = 0; i < (int)kernel->operand_count; i++) {
        const struct kernel_operand *operand = &kernel->operands[i];
        if (operand->is_local)
            decide_shared_bytes(kernel, i);
        else if (operand->is_buffer && !operand->is_shared)
            decide_count(kernel, i);
        has_output |= operand->is_written && !operand->is_shared;
    }
    for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++) {
        struct atom *atom = &kernel->atoms[i];
        if (atom->kind != ATOM_PARAMETER || !kernel_counts_have(kernel, i))
            continue;
        atom->kind = ATOM_FIXED;
        draft_doubt(kernel->draft,
                    "%s stays %.0f: a buffer's length depends on it, so results at other values "
                    "could not be compared.%s",
                    atom->name, atom->value,
                    name_suggests_tuning(atom->name)
                        ? " If blocks leave partial results, add the kernel that joins them under "
                          "`launches`."
                        : "");
    }
    if (!has_output)
        return error_set(error, ERROR_INPUT,
                         "%s: %s writes to none of its arguments, so there is nothing to check",
                         kernel->source->path, kernel->function->name);
    return 0;
}

static bool is_affordable(struct kernel *kernel)
{
    enum language language = kernel->source->language;
    /* OpenCL may well run on a CPU. */
    bool is_gpu = languages[language].is_cuda_like;
    double most_elements = is_gpu ? 0x1p24 : 0x1p20, most_accesses = is_gpu ? 0x1p31 : 0x1p25;
    double threads = 1;
    for (int axis = 0; axis < kernel->axes; axis++)
        threads *= kernel_value(kernel, kernel->block[axis]) *
                   ceil(kernel_value(kernel, kernel->grid[axis]));
    for (size_t i = 0; i < kernel->operand_count; i++)
        if (kernel_value(kernel, kernel->operands[i].count) >
            (kernel->operands[i].is_local ? 4096 : 1.5 * most_elements))
            return false;
    for (const struct use *use = kernel->uses; use; use = use->next)
        if (threads * kernel_value(kernel, kernel_settle(kernel, use->scope.trips)) > most_accesses)
            return false;
    return true;
}

static bool shapes_the_work(const struct kernel *kernel, size_t atom)
{
    bool found = kernel_counts_have(kernel, atom);
    for (int axis = 0; axis < kernel->axes; axis++)
        found |= sum_has(kernel->grid[axis], atom);
    for (const struct use *use = kernel->uses; use; use = use->next)
        found |= sum_has(use->scope.trips, atom);
    return found;
}

static bool subtracts(struct kernel *kernel, struct sum sum, size_t atom)
{
    return sum_has(sum, atom) && !sum_has(sum_positive(kernel->arena, sum), atom);
}

/* All sizes get one value, which suits only extents and strides. An argument that is subtracted
 * from a limit, or is only added to an index, may leave the kernel with nothing to do. */
static bool is_extent(struct kernel *kernel, size_t atom)
{
    bool is_limit = false, is_stride = false, is_indexed = false, is_subtracted = false;
    for (const struct fact *fact = kernel->coverage; fact; fact = fact->next) {
        is_limit |= sum_has(fact->limit, atom);
        is_subtracted |= subtracts(kernel, fact->limit, atom);
    }
    for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++) {
        is_limit |= sum_has(kernel->atoms[i].limit, atom);
        is_subtracted |= subtracts(kernel, kernel->atoms[i].limit, atom);
    }
    for (const struct use *use = kernel->uses; use; use = use->next) {
        is_stride |= sum_has(kernel_varying_part(kernel, use->index), atom);
        is_indexed |= sum_has(use->index, atom);
    }
    return !is_subtracted && (is_limit || is_stride || !is_indexed);
}

void kernel_decide_sizes(struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->operand_count; i++) {
        struct kernel_operand *operand = &kernel->operands[i];
        struct atom *atom = &kernel->atoms[operand->atom];
        if (atom->kind == ATOM_SIZE &&
            (!shapes_the_work(kernel, operand->atom) || !is_extent(kernel, operand->atom)))
            *atom = (struct atom){ATOM_FIXED, atom->name, 4, .loaded_from = NO_BUFFER};
        if (atom->kind == ATOM_FIXED) {
            operand->remark = "CHECK: a guess";
            draft_unsettle(kernel->draft, "%s: its value, %.0f, is a guess.", operand->name,
                           atom->value);
        }
    }
    for (int power = 24; power >= 5; power--) {
        for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++)
            if (kernel->atoms[i].kind == ATOM_SIZE)
                kernel->atoms[i].value = exp2(power);
        if (is_affordable(kernel))
            break;
    }
    const char *sizes = "";
    for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++)
        if (kernel->atoms[i].kind == ATOM_SIZE)
            sizes = arena_printf(kernel->arena, "%s, %s = %.0f", sizes, kernel->atoms[i].name,
                                 kernel->atoms[i].value);
    const char *reals = "";
    for (size_t i = 0; i < kernel->operand_count; i++) {
        const struct kernel_operand *operand = &kernel->operands[i];
        if (!operand->is_buffer && !operand->remark && dtype_is_floating(operand->type))
            reals = arena_printf(kernel->arena, "%s, %s", reals, operand->name);
    }
    if (*reals)
        draft_doubt(kernel->draft, "Floating scalars have arbitrary values: %s.", reals + 2);
    if (*sizes)
        draft_doubt(kernel->draft, "The size is made up (%s). Put in the sizes that you run.",
                    sizes + 2);
}
