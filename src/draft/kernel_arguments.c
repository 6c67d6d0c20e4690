#include <string.h>

#include "core/load/signature.h"
#include "core/problem/limits.h"
#include "draft/kernel_private.h"

bool kernel_read_type(struct kernel *kernel, struct span words, struct kernel_operand *operand)
{
    const struct source *source = kernel->source;
    bool found = false, is_unsigned = false;
    for (size_t at = words.from; at < words.to && kernel_descend(kernel); at++, kernel->depth--) {
        struct c_token token = source->words.items[at].token;
        const struct definition *alias = source_definition(source, at);
        int type = signature_plain_type(token), lanes = 1;
        if (type < 0 && token.text.size > 1 && strchr("2348", token.text.data[--token.text.size])) {
            type = signature_plain_type(token);
            lanes = token.text.data[token.text.size] - '0';
            lanes += lanes == 3 && source->language == LANGUAGE_OPENCL; /* it is padded */
        }
        if (type >= 0) {
            is_unsigned |= *token.text.data == 'u' || c_token_is(token, "size_t");
            operand->type = !found || type != DTYPE_INT32 ? (enum dtype)type : operand->type;
            operand->lanes = lanes;
            found = true;
        } else if (alias && alias->body.from < alias->body.to) {
            found |= !span_has(source, alias->body, "{ *") &&
                     kernel_read_type(kernel, alias->body, operand);
        } else if (word_is(source, at, "bool") ||
                   (alias && span_has(source, kernel->template_formals, alias->name))) {
            operand->type = alias ? DTYPE_FLOAT32 : DTYPE_UINT8;
            operand->is_boolean = !alias;
            found = true;
        }
    }
    if (is_unsigned && operand->type <= DTYPE_INT64)
        operand->type += DTYPE_UINT8 - DTYPE_INT8;
    return found;
}

struct sum kernel_array_count(struct kernel *kernel, struct span extents, const struct scope *scope)
{
    struct sum count = sum_number(kernel->arena, 1);
    for (size_t at = extents.from; at < extents.to; at = word_skip(kernel->source, at))
        count = sum_multiply(kernel->arena, count,
                             kernel_evaluate(kernel, word_inside(kernel->source, at), scope));
    return kernel_has_kind(kernel, count, ATOM_VARYING) ? (struct sum){0} : count;
}

/* An argument's name cannot be a size's if expressions or fills give it a meaning. */
static const char *size_name(struct kernel *kernel, const char *name)
{
    bool is_taken = string_matches_any(
        name, "i in is and or not True False ceil floor min max abs len range device_*", false);
    return is_taken ? arena_printf(kernel->arena, "%s_size", name) : name;
}

static void bind_operand(struct kernel *kernel, struct span after_name, struct scope *scope)
{
    struct kernel_operand *operand = &kernel->operands[kernel->operand_count];
    if (operand->is_buffer) {
        operand->extents = after_name;
        if (operand->is_boolean)
            operand->fill_end = sum_number(kernel->arena, 2);
        scope_bind(kernel, scope, operand->name, (struct sum){0}, (int)kernel->operand_count);
    } else if (operand->structure || operand->lanes > 1) {
        operand->remark = "CHECK: a guess";
        draft_unsettle(kernel->draft, "%s: the values of its members are made up%s.", operand->name,
                       operand->has_pointers ? ", and its pointers are null" : "");
    } else if (!dtype_is_floating(operand->type)) {
        bool is_small = dtype_size(operand->type) < 4 ||
                        name_has_part(operand->name, "radius iter steps repeat seed offset =r "
                                                     "=incx =incy filter mask ksize");
        bool is_bins = name_has_part(operand->name, "bins buckets");
        double value = dtype_size(operand->type) < 4 || name_has_part(operand->name, "inc") ? 1 : 3;
        operand->atom = kernel_add_atom(kernel, is_small || is_bins ? ATOM_FIXED : ATOM_SIZE,
                                        size_name(kernel, operand->name),
                                        is_small  ? value
                                        : is_bins ? 256
                                                  : PROVISIONAL_SIZE);
        scope_bind(kernel, scope, operand->name, sum_atom(kernel->arena, operand->atom), NO_BUFFER);
    }
    kernel->operand_count++;
}

static int refuse_argument(struct kernel *kernel, const struct kernel_operand *operand,
                           struct error *error)
{
    const struct source *source = kernel->source;
    const char *advice =
        source->language == LANGUAGE_WGSL
            ? ". It reads arrays of numbers or vectors, and a uniform of numbers"
        : operand->unread_member
            ? arena_printf(kernel->arena,
                           ". It stopped at the member `%s`: it reads numbers, pointers, "
                           "structures and arrays of them, with under %d members in all",
                           operand->unread_member, ARGUMENT_LIMIT)
        : languages[source->language].has_c_signature
            ? ". If another file defines its type and includes this one, name that file"
            : "";
    return error_set(
        error, ERROR_INPUT, "%s: lode init cannot tell what %s of %s holds%s%s%s", source->path,
        c_name_length(operand->name)
            ? arena_printf(kernel->arena, "the argument `%s`", operand->name)
            : arena_printf(kernel->arena, "argument %zu", kernel->operand_count + 1),
        kernel->function->name,
        source->missing_header
            ? arena_printf(kernel->arena, " (it did not find %s)", source->missing_header)
            : "",
        advice,
        kernel->draft->may_capture
            ? ". `lode capture` takes any argument from a running CUDA or HIP application"
            : "");
}

int kernel_read_arguments(struct kernel *kernel, struct scope *scope, struct error *error)
{
    const struct source *source = kernel->source;
    for (struct span rest = kernel->function->formals; rest.from < rest.to;) {
        struct span formal = span_split(source, &rest, ",");
        struct span words = span_split(source, &formal, "="); /* before any default value */
        size_t name = span_find(source, words, "[") - 1, star = span_find(source, words, "*");
        if (kernel->operand_count == OPERAND_LIMIT)
            return error_set(error, ERROR_INPUT, "%s: %s has over %d arguments", source->path,
                             kernel->function->name, OPERAND_LIMIT);
        struct kernel_operand *operand = &kernel->operands[kernel->operand_count];
        operand->lanes = 1;
        struct span type = {words.from, name};
        operand->name = word_text(source, name);
        if (!word_is_name(source, name) || star != span_find_last(source, words, "*") ||
            span_find(source, words, "& < (") < words.to ||
            !(kernel_read_type(kernel, type, operand) ||
              kernel_read_structure(kernel, type, operand)))
            return refuse_argument(kernel, operand, error);
        operand->is_buffer = span_find(source, words, "* [") < words.to;
        operand->is_shared = operand->is_local = span_has(source, type, "__local local");
        operand->is_const =
            span_has(source, (struct span){words.from, star}, "const __constant constant");
        bind_operand(kernel, (struct span){name + 1, words.to}, scope);
    }
    /* In Fortran, an extent may name a later argument. */
    for (size_t i = 0; i < kernel->operand_count; i++) {
        struct kernel_operand *operand = &kernel->operands[i];
        if (operand->extents.from < operand->extents.to)
            operand->count = kernel_array_count(kernel, operand->extents, scope);
    }
    return 0;
}

const char *kernel_reference_prototype(const struct kernel *kernel)
{
    const char *prototype = "void reference(", *separator = "";
    for (size_t i = 0; i < kernel->operand_count; i++) {
        const struct kernel_operand *operand = &kernel->operands[i];
        if (operand->is_shared)
            continue;
        if (operand->type == DTYPE_BFLOAT16 || operand->structure ||
            (!operand->is_buffer && operand->lanes > 1))
            return NULL;
        const char *type = operand->type == DTYPE_FLOAT64   ? "double"
                           : operand->type == DTYPE_FLOAT32 ? "float"
                           : operand->type == DTYPE_FLOAT16
                               ? "_Float16"
                               : arena_printf(kernel->arena, "%s_t", dtype_names[operand->type]);
        prototype = arena_printf(kernel->arena, "%s%s%s%s %s%s", prototype, separator,
                                 operand->is_buffer && !operand->is_written ? "const " : "", type,
                                 operand->is_buffer ? "*" : "", operand->name);
        separator = ", ";
    }
    return arena_printf(kernel->arena, "%s)", prototype);
}
