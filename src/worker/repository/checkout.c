#include "worker/repository/checkout.h"

#include <sys/wait.h>

#include "base/file.h"
#include "worker/node/scratch.h"
#include "worker/repository/commands_environment.h"
#include "worker/repository/relocate.h"

enum { MOST_IDLE = 4, PATCH_MISFITS = 3 };

static const double longest_clone_s = 600;

/* The clone borrows the user's objects and writes nothing there. Patches go to the index, where
 * git keeps them inside the tree, and where line ends are as in the commit. An untracked file
 * that a stored run lacks is copied from the user's checkout. */
static const char clone_script[] =
    "set -e\n"
    "git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor= \"$@\"; }\n"
    "apply() { [ ! -s \"$1\" ] || git apply --cached --whitespace=nowarn \"$1\"; }\n"
    "mkdir cache\n"
    "git clone --quiet --shared --no-checkout --template= -- \"$LODE_GIT_FOLDER\" tree\n"
    "cd tree\n"
    "git config --remove-section remote.origin || true\n"
    "git update-ref --no-deref HEAD \"$LODE_COMMIT\"\n"
    "git read-tree HEAD\n"
    "apply ../uncommitted.patch\n"
    "apply ../variant.patch || exit 3\n"
    "git checkout-index --all --index\n"
    "printf %s \"$LODE_UNTRACKED\" | while IFS= read -r name; do\n"
    "    [ -e \"$name\" ] || [ ! -f \"$LODE_ROOT/$name\" ] || grep -qF \" a/$name \" "
    "../variant.patch ||\n"
    "        { mkdir -p \"./$(dirname -- \"$name\")\"; cp -p \"$LODE_ROOT/$name\" \"./$name\"; }\n"
    "done\n"
    "mkdir -p \"./$LODE_FOLDER\"\n";

struct command_order checkout_order(struct arena *arena, const struct checkout *checkout,
                                    const char *script, double seconds)
{
    const struct repository *repository = checkout->variant->repository;
    char *folder = arena_printf(arena, "%s/tree/%s", checkout->folder, repository->tree.folder);
    folder[path_folder_length(folder)] = '\0';
    struct command_order order = {.script = script,
                                  .folder = folder,
                                  .writable = repository->confined ? checkout->folder : "",
                                  .has_network = repository->has_network,
                                  .seconds = seconds};
    order_detach(arena, &order);
    order_relocate(arena, &order, &repository->tree,
                   arena_printf(arena, "%s/tree", checkout->folder));
    order_set_caches(arena, &order, arena_printf(arena, "%s/cache", checkout->folder));
    if (checkout->device)
        order_set_device(arena, &order, checkout->device);
    return order;
}

static void fail(struct checkout *checkout, struct outcome failure)
{
    checkout->state = CHECKOUT_FAILED;
    checkout->failure = failure;
}

static void start_clone(struct checkouts *pool, struct checkout *checkout)
{
    struct arena *arena = &checkout->arena;
    const struct repository_tree *tree = &checkout->variant->repository->tree;
    struct error error;
    const char *folder = checkout->folder =
        scratch_add_folder(arena, pool->children.scratch, &error);
    if (!folder ||
        file_replace(arena_printf(arena, "%s/uncommitted.patch", folder), tree->uncommitted,
                     &error) != 0 ||
        file_replace(arena_printf(arena, "%s/variant.patch", folder),
                     repository_patch(checkout->variant), &error) != 0) {
        fail(checkout,
             outcome_of(STATUS_INFRASTRUCTURE, STAGE_COMPILE, arena_string(arena, error.message)));
        return;
    }
    struct command_order order = {
        .script = clone_script, .folder = folder, .writable = "", .seconds = longest_clone_s};
    order_detach(arena, &order);
    order_set(arena, &order, "LODE_GIT_FOLDER", tree->git_folder);
    order_set(arena, &order, "LODE_ROOT", tree->root);
    order_set(arena, &order, "LODE_UNTRACKED", tree->untracked);
    order_set(arena, &order, "LODE_COMMIT", tree->commit);
    order_set(arena, &order, "LODE_FOLDER", tree->folder);
    shell_command_start(&checkout->command, &pool->children, order);
    checkout->state = CHECKOUT_CLONING;
}

static void start_build(struct checkouts *pool, struct checkout *checkout)
{
    const struct repository *repository = checkout->variant->repository;
    checkout->state = repository->build ? CHECKOUT_BUILDING : CHECKOUT_READY;
    if (!repository->build)
        return;
    struct command_order order = checkout_order(&checkout->arena, checkout, repository->build,
                                                pool->settings->compile_timeout_s);
    order.is_background = true;
    order.is_traced = repository->confined;
    order_set_parameters(&checkout->arena, &order, repository, checkout->config, true);
    shell_command_start(&checkout->command, &pool->children, order);
}

/* If git itself fails, no configuration can be measured, which STAGE_PLAN says. */
static struct outcome clone_failure(struct checkout *checkout)
{
    const struct shell_command *command = &checkout->command;
    bool exited = command->result.end == COMMAND_EXITED && WIFEXITED(command->result.status);
    if (exited && WEXITSTATUS(command->result.status) == PATCH_MISFITS)
        return shell_command_failure(&checkout->arena, command, "applying the patch",
                                     STATUS_COMPILE_ERROR, STAGE_COMPILE);
    const char *what = arena_printf(&checkout->arena, "cloning %s, which every node must see,",
                                    checkout->variant->repository->tree.git_folder);
    struct outcome failure = shell_command_failure(
        &checkout->arena, command, what, STATUS_INFRASTRUCTURE, exited ? STAGE_PLAN : STAGE_LOAD);
    failure.status = STATUS_INFRASTRUCTURE;
    return failure;
}

static void end_step(struct checkouts *pool, struct checkout *checkout)
{
    const struct shell_command *command = &checkout->command;
    bool succeeded = shell_command_succeeded(command);
    checkout->build_s += command->seconds;
    if (checkout->state == CHECKOUT_CLONING) {
        if (succeeded)
            start_build(pool, checkout);
        else
            fail(checkout, clone_failure(checkout));
        return;
    }
    shell_command_log(command, checkout->variant->repository->build, pool->settings->echo,
                      &checkout->log);
    text_append(&checkout->trace, command->trace.data, command->trace.size);
    checkout->state = CHECKOUT_READY;
    if (!succeeded)
        fail(checkout, shell_command_failure(&checkout->arena, command, "the build",
                                             STATUS_COMPILE_ERROR, STAGE_COMPILE));
    shell_command_free(&checkout->command);
}

static bool is_busy(const struct checkout *checkout)
{
    return checkout->state == CHECKOUT_CLONING || checkout->state == CHECKOUT_BUILDING;
}

static size_t collect(struct checkouts *pool, struct checkout *checkout)
{
    while (is_busy(checkout) && shell_command_advance(&checkout->command))
        end_step(pool, checkout);
    return is_busy(checkout);
}

size_t checkouts_advance(struct checkouts *pool, bool may_start)
{
    size_t busy = 0;
    for (size_t i = 0; i < pool->all.count; i++)
        busy += collect(pool, pool->all.items[i]);
    for (size_t i = 0; may_start && i < pool->all.count && busy < pool->most_building; i++) {
        struct checkout *checkout = pool->all.items[i];
        if (checkout->state != CHECKOUT_WAITING)
            continue;
        (checkout->folder ? start_build : start_clone)(pool, checkout);
        busy += collect(pool, checkout);
    }
    return busy;
}

static bool is_worth_keeping(const struct checkout *checkout)
{
    return !checkout->is_private && (checkout->state == CHECKOUT_READY ||
                                     (checkout->state == CHECKOUT_FAILED &&
                                      checkout->failure.status == STATUS_COMPILE_ERROR));
}

/* Takes it out of the list. `identity` is NULL for any idle tree of the variant. */
static struct checkout *take(struct checkouts *pool, const struct variant *variant,
                             const struct device_info *device, const struct digest *identity)
{
    for (size_t i = 0; i < pool->all.count; i++) {
        struct checkout *other = pool->all.items[i];
        bool fits = identity ? digest_equal(other->identity, *identity) &&
                                   (other->state != CHECKOUT_FAILED || is_worth_keeping(other))
                             : other->users == 0 && other->state == CHECKOUT_READY;
        if (fits && other->variant == variant && other->device == device && !other->is_private) {
            ARRAY_REMOVE(pool->all, i);
            return other;
        }
    }
    return NULL;
}

struct checkout *checkouts_acquire(struct checkouts *pool, const struct variant *variant,
                                   struct config config, const struct device_info *device,
                                   bool fresh)
{
    struct digest identity = repository_build_identity(variant, config);
    struct checkout *checkout = fresh ? NULL : take(pool, variant, device, &identity);
    if (!checkout) {
        if (!fresh && variant->repository->incremental)
            checkout = take(pool, variant, device, NULL);
        checkout = checkout ? checkout : memory_new(1, sizeof *checkout);
        checkout->variant = variant;
        checkout->config = config_copy(&checkout->arena, config);
        checkout->device = device;
        checkout->identity = identity;
        checkout->state = CHECKOUT_WAITING;
        checkout->is_private = fresh;
        text_free(&checkout->log);
    }
    checkout->users++;
    ARRAY_PUSH(pool->all, checkout);
    return checkout;
}

static void discard(struct checkouts *pool, size_t index)
{
    struct checkout *checkout = pool->all.items[index];
    ARRAY_REMOVE(pool->all, index);
    shell_command_free(&checkout->command);
    if (checkout->folder)
        folder_remove(checkout->folder);
    text_free(&checkout->log);
    text_free(&checkout->trace);
    arena_free(&checkout->arena);
    free(checkout);
}

void checkouts_release(struct checkouts *pool, struct checkout *checkout)
{
    checkout->users--;
    for (size_t i = pool->all.count, idle = 0; i-- > 0;) {
        const struct checkout *other = pool->all.items[i];
        if (other->users == 0 && (!is_worth_keeping(other) || ++idle > MOST_IDLE))
            discard(pool, i);
    }
}

void checkouts_watch(const struct checkouts *pool, struct waiter *waiter)
{
    for (size_t i = 0; i < pool->all.count; i++)
        shell_command_watch(&pool->all.items[i]->command, waiter);
}

void checkouts_free(struct checkouts *pool)
{
    while (pool->all.count)
        discard(pool, pool->all.count - 1);
    free(pool->all.items);
}
