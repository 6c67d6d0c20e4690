/* Holds the variables that a WGSL entry uses against the arguments that are bound to them. WebGPU
 * knows only a binding's length, so it would run a shader whose scalars are all one place out. */
#include "base/file.h"
#include "core/load/signature.h"
#include "core/problem/wgsl_type.h"

struct fitting {
    struct arena *arena;
    const struct problem *problem;
    const struct variant *variant;
    const struct step *step;
    struct wgsl_module *module;
    bool casts_bits; /* so any type may stand for another */
};

static const struct argument *argument_at(const struct fitting *fitting, size_t place)
{
    return variant_argument(fitting->problem, fitting->variant, fitting->step->arguments[place]);
}

static const char *caller(const struct fitting *fitting)
{
    return fitting->variant->ancestor ? "its launch" : fitting->problem->path;
}

/* Gives the scalar that starts at this byte of the uniform; NULL if none does. */
static const struct argument *scalar_at(const struct fitting *fitting, size_t offset)
{
    for (size_t i = 0, at = 0; i < fitting->step->argument_count; i++) {
        const struct argument *argument = argument_at(fitting, i);
        if (argument->count)
            continue;
        size_t size = dtype_size(argument->type);
        at = (at + size - 1) / size * size;
        if (at == offset)
            return argument;
        at += size;
    }
    return NULL;
}

/* A buffer of integers, on either side, may hold anything packed, and so may a scalar word. */
static const char *find_misfit(const struct fitting *fitting, const struct wgsl_type *type,
                               const struct argument *argument)
{
    bool fits =
        argument->type == type->number ||
        (argument->count ? !dtype_is_floating(type->number) || !dtype_is_floating(argument->type) ||
                               argument->access == ACCESS_SCRATCH
                         : !dtype_is_floating(type->number) && argument->type != DTYPE_FLOAT32);
    return fits || fitting->casts_bits || argument->record
               ? NULL
               : arena_printf(fitting->arena, "is of `%.*s`, but %s passes '%s', a %s of type %s",
                              (int)type->text.size, type->text.data, caller(fitting),
                              argument->name, argument->count ? "buffer" : "scalar",
                              argument_type_text(argument));
}

static bool is_read(const struct fitting *fitting, const char *member)
{
    for (size_t i = 0; i < fitting->module->count; i++) {
        const struct wgsl_declaration *user = &fitting->module->declarations[i];
        for (struct c_token at = wgsl_token_first(user->start);
             user->is_used && at.kind != C_END && at.text.data < user->end;
             at = wgsl_token_next(at))
            if (c_token_is(at, ".") && c_token_is(wgsl_token_next(at), member))
                return true;
    }
    return false;
}

/* Members that are never read, such as padding, need no scalar; nor does the end of a vector. */
static const char *fit_scalars(const struct fitting *fitting, const struct wgsl_type *uniform)
{
    bool is_structure = uniform->kind == WGSL_STRUCTURE;
    size_t offset = 0;
    for (const struct wgsl_type *member = is_structure ? uniform->inner : uniform;
         member && member->kind == WGSL_PLAIN && member->columns == 1 && !member->has_attributes;
         member = member->next) {
        offset = (offset + member->alignment - 1) / member->alignment * member->alignment;
        const char *name =
            is_structure ? arena_substring(fitting->arena, member->name.data, member->name.size)
                         : "";
        for (size_t row = 0; row < member->rows; row++, offset += dtype_size(member->number)) {
            const struct argument *scalar = scalar_at(fitting, offset);
            const char *misfit = scalar ? find_misfit(fitting, member, scalar) : NULL;
            if (!scalar && row == 0)
                misfit = arena_printf(fitting->arena, "lies at byte %zu, where %s passes no scalar",
                                      offset, caller(fitting));
            if (misfit && (!is_structure || is_read(fitting, name)))
                return arena_printf(fitting->arena, "%s%s' %s", *name ? "." : "", name, misfit);
        }
    }
    return NULL;
}

static const char *fit_buffer(const struct fitting *fitting, const struct wgsl_type *type,
                              long index)
{
    while (type->kind == WGSL_ARRAY)
        type = type->inner;
    const char *misfit = NULL;
    for (size_t i = 0; type->kind == WGSL_PLAIN && i < fitting->step->argument_count; i++)
        if (argument_at(fitting, i)->count && index-- == 0)
            misfit = find_misfit(fitting, type, argument_at(fitting, i));
    return misfit ? arena_printf(fitting->arena, "' %s", misfit) : NULL;
}

static int check_step(const struct fitting *fitting, struct error *error)
{
    struct wgsl_module *module = fitting->module;
    long buffers = 0;
    for (size_t i = 0; i < fitting->step->argument_count; i++) {
        const struct argument *argument = argument_at(fitting, i);
        buffers += argument->count != NULL;
        if (!argument->count && argument->record)
            return 0; /* The launch says that WGSL has no such scalar. */
    }
    wgsl_mark_used(module, fitting->step->entry);
    for (size_t i = 0; i < module->count; i++) {
        const struct wgsl_declaration *variable = &module->declarations[i];
        if (!variable->is_used || !variable->is_resource)
            continue;
        long index = wgsl_argument_of(module, variable, buffers,
                                      (size_t)buffers < fitting->step->argument_count);
        const struct wgsl_type *type = wgsl_type_of(fitting->arena, module, variable);
        const char *misfit =
            index == buffers ? fit_scalars(fitting, type) : fit_buffer(fitting, type, index);
        if (!misfit)
            continue;
        size_t line = 1;
        for (const char *at = fitting->variant->source->content.data; at < variable->start; at++)
            line += *at == '\n';
        return error_set(error, ERROR_INPUT, "%s:%zu: in '%s', '%s%s",
                         path_basename(fitting->variant->source->path), line, fitting->step->entry,
                         variable->name, misfit);
    }
    return 0;
}

int signature_check_wgsl(const struct problem *problem, const struct variant *variant,
                         struct error *error)
{
    struct arena arena = {0};
    const char *text = variant->source->content.data;
    struct wgsl_module module = wgsl_read(&arena, text);
    /* An alias that a parameter replaces may mean anything. */
    for (size_t i = 0; i < module.count; i++)
        if (module.declarations[i].is_constant &&
            variant_parameter(variant, module.declarations[i].name))
            module.declarations[i].name = "";
    struct fitting fitting = {&arena, problem, variant, NULL, &module, c_uses(text, "bitcast")};
    int result = 0;
    for (size_t i = 0; i < variant->step_count && result == 0; i++) {
        fitting.step = &variant->steps[i];
        result = check_step(&fitting, error);
    }
    arena_free(&arena);
    return result;
}
