#include "worker/compile/input_reports.h"

#include <string.h>

/* Returns a lasting copy of the path, or NULL if the owner has had that file before. */
static const char *take_if_new(struct input_reports *reports, struct digest owner, const char *path)
{
    struct text key = {0};
    text_append(&key, &owner, sizeof owner);
    text_add(&key, path);
    bool added;
    const char *kept = map_entry(&reports->seen, key.data, key.size, &added)->key;
    text_free(&key);
    return added ? kept + sizeof owner : NULL;
}

static const struct compile_reply *reply_of(const struct compiled_config *compiled)
{
    return compiled->build && compiled->build->done ? &compiled->build->reply : NULL;
}

void input_reports_keep_reference(struct input_reports *reports,
                                  const struct compiled_config *reference)
{
    const struct compile_reply *reply = reply_of(reference);
    struct digest identity = reference->form.variant->identity;
    for (size_t i = 0; reply && i < reply->input_count; i++) {
        const char *path = take_if_new(reports, identity, reply->inputs[i].path);
        if (path)
            ARRAY_PUSH(reports->of_references,
                       (struct reference_input){identity, {path, reply->inputs[i].version}});
    }
}

void input_reports_add_one(struct input_reports *reports, struct reported_input input)
{
    input.path = take_if_new(reports, input.compilation, input.path);
    if (input.path)
        ARRAY_PUSH(reports->due, input);
}

static void add_file(struct input_reports *reports, struct digest compilation,
                     enum language language, struct compile_input file)
{
    /* A file that was gone when its compiler ended was a temporary one. Triton also lists lode's
     * own modules, but results outlive a release of lode. */
    if (file.version && !strstr(file.path, "/lode_child/"))
        input_reports_add_one(
            reports, (struct reported_input){compilation, language, file.path, file.version});
}

void input_reports_add(struct input_reports *reports, const struct compiled_config *candidate,
                       const struct variant *reference)
{
    const struct compile_reply *reply = reply_of(candidate);
    const struct entry_form *form = &candidate->form;
    if (!reply || reply->input_count + reports->of_references.count == 0)
        return;
    struct digest compilation = variant_compilation(form->problem, form->variant, form->device);
    for (size_t i = 0; i < reply->input_count; i++)
        add_file(reports, compilation, form->variant->language, reply->inputs[i]);
    for (size_t i = 0; reference && i < reports->of_references.count; i++) {
        const struct reference_input *input = &reports->of_references.items[i];
        if (digest_equal(input->reference, reference->identity))
            add_file(reports, compilation, reference->language, input->file);
    }
}

void input_reports_free(struct input_reports *reports)
{
    free(reports->due.items);
    free(reports->of_references.items);
    map_free(&reports->seen);
}
