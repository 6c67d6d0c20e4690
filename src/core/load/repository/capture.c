/* Finds a repository's commit, and makes a patch of what is uncommitted.
 *
 * An uncommitted file is of one of three kinds. Source code is stored in the run. Data and settings
 * go to the workers, but are not stored. An untracked file that is named like a secret goes
 * nowhere. */
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret/secret.h"
#include "core/load/repository/git.h"
#include "core/load/repository/private.h"

enum { LARGEST_UNTRACKED = 1 << 20, MOST_UNTRACKED = 500, MOST_NAMED = 5 };

/* What jobs leave behind. As part of the tree, they would keep a run from resuming. */
static const char *const by_products[] = {
    "*.h5",  "*.h5.*",  "*.log",        "*.out",       "*.err",         "*.html",  "*.swp",
    ".nfs*", "*.patch", "*.prompt.md*", "*.reply.md*", "*.reply.json*", "*.claim*"};

static const char *run_name;

void repository_leave_out(const char *run_path)
{
    run_name = string_intern(path_basename(run_path));
}

struct names {
    ARRAY(const char *) list;
};

/* Of a list in which each ends with a NUL. */
static struct names names_of(struct bytes listing)
{
    struct names names = {0};
    for (size_t at = 0; at < listing.size; at += strlen(listing.data + at) + 1)
        ARRAY_PUSH(names.list, listing.data + at);
    return names;
}

static const char *names_text(struct arena *arena, struct names names)
{
    const char *text = "";
    for (size_t i = 0; i < names.list.count && i < MOST_NAMED; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", names.list.items[i]);
    return names.list.count <= MOST_NAMED
               ? text
               : arena_printf(arena, "%s and %zu more", text, names.list.count - MOST_NAMED);
}

static bool is_by_product(const char *path)
{
    const char *name = path_basename(path);
    bool found =
        run_name && string_starts_with(name, run_name) &&
        (!name[strlen(run_name)] || string_starts_with(name + strlen(run_name), ".journal"));
    for (size_t i = 0; i < COUNT_OF(by_products); i++)
        found |= fnmatch(by_products[i], name, 0) == 0;
    return found;
}

/* Runs git with the names after its first words, unless there are none. */
static int run_on(const struct git *git, const char *const *first, struct names names)
{
    size_t count = 0;
    while (first[count])
        count++;
    const char **words = arena_new(git->arena, count + names.list.count + 1, sizeof *words);
    memcpy(words, first, count * sizeof *words);
    for (size_t i = 0; i < names.list.count; i++)
        words[count + i] = names.list.items[i];
    return names.list.count == 0 || git_run(git, words).data ? 0 : -1;
}

static int add_files(const struct git *git, struct names names)
{
    return run_on(git, GIT_WORDS("update-index", "--add", "--"), names);
}

/* Git overlooks the edits of a file that is marked skip-worktree or assume-unchanged, but a build
 * does not. Such marks usually guard local settings, so the files are added to `marked`. */
static int add_changes(const struct git *git, struct names *marked)
{
    struct names all = names_of(git_run(git, GIT_WORDS("ls-files", "-z", "-v")));
    for (size_t i = 0; i < all.list.count; i++) {
        const char *entry = all.list.items[i], *name = entry + strlen("S ");
        /* A sparse checkout marks the files that it lacks. */
        if (strchr("Ssh", *entry) &&
            file_is_regular(arena_printf(git->arena, "%s/%s", git->folder, name)))
            ARRAY_PUSH(marked->list, name);
    }
    free(all.list.items);
    return run_on(git, GIT_WORDS("update-index", "--no-skip-worktree", "--"), *marked) == 0 &&
                   run_on(git, GIT_WORDS("update-index", "--no-assume-unchanged", "--"), *marked) ==
                       0 &&
                   git_run(git, GIT_WORDS("add", "--update")).data
               ? 0
               : -1;
}

/* A command may print any of these, ignored ones too. An untracked folder is not entered. */
static void remember_secrets(const struct git *git, struct names untracked)
{
    struct names all =
        names_of(git_run(git, GIT_WORDS("ls-files", "-z", "-c", "-o", "--directory")));
    for (size_t i = 0; i < untracked.list.count; i++)
        ARRAY_PUSH(all.list, untracked.list.items[i]);
    for (size_t i = 0; i < all.list.count; i++)
        if (secret_is_file(all.list.items[i]))
            secret_remember_file(arena_printf(git->arena, "%s/%s", git->folder, all.list.items[i]));
    free(all.list.items);
}

static int add_untracked(struct loader *loader, const struct git *git, struct repository_tree *tree,
                         struct names *secrets)
{
    struct bytes listing = git_run(git, GIT_WORDS("ls-files", "-z", "-o", "--exclude-standard"));
    if (!listing.data)
        return -1;
    struct names all = names_of(listing), taken = {0}, left = {0}, large = {0};
    for (size_t i = 0; i < all.list.count; i++) {
        const char *name = all.list.items[i];
        struct stat facts;
        if (lstat(arena_printf(git->arena, "%s/%s", git->folder, name), &facts) != 0)
            continue;
        /* Git lists a folder only if it is a repository itself. */
        bool is_large = facts.st_size > LARGEST_UNTRACKED || S_ISDIR(facts.st_mode);
        struct names *heap = is_by_product(name)    ? &left
                             : is_large             ? &large
                             : secret_is_file(name) ? secrets
                                                    : &taken;
        ARRAY_PUSH(heap->list, name);
    }
    int result;
    if (large.list.count || taken.list.count > MOST_UNTRACKED)
        result = error_set(git->error, ERROR_INPUT,
                           "too much is untracked: %s. lode takes along %d files of up to %d MiB; "
                           "commit these, or list them in .gitignore",
                           names_text(git->arena, large.list.count ? large : taken), MOST_UNTRACKED,
                           LARGEST_UNTRACKED >> 20);
    else
        result = add_files(git, taken);
    if (left.list.count)
        loader_note(loader, "leaving out, as untracked output: %s", names_text(git->arena, left));
    if (secrets->list.count)
        loader_note(loader, "leaving out, as untracked secrets: %s",
                    names_text(git->arena, *secrets));
    tree->untracked = "";
    for (size_t i = 0; i < taken.list.count && result == 0; i++)
        tree->untracked = arena_printf(git->arena, "%s%s\n", tree->untracked, taken.list.items[i]);
    remember_secrets(git, *secrets);
    free(all.list.items);
    free(taken.list.items);
    free(left.list.items);
    free(large.list.items);
    return result;
}

/* A clone would lack their content. A submodule that is not checked out has none here either. */
static int refuse_outside_content(const struct git *git)
{
    struct bytes stored = git_run(git, GIT_WORDS("ls-files", "-z", "--", ":(attr:filter=lfs)"));
    if (stored.size)
        return error_set(git->error, ERROR_INPUT, "%s is in Git LFS, which lode does not support",
                         stored.data);
    struct bytes staged = git_run(git, GIT_WORDS("ls-files", "-z", "--stage"));
    for (size_t at = 0; at < staged.size; at += strlen(staged.data + at) + 1) {
        const char *entry = staged.data + at, *name = strchr(entry, '\t');
        if (name && string_starts_with(entry, "160000 ") &&
            access(arena_printf(git->arena, "%s/%s/.git", git->folder, name + 1), F_OK) == 0)
            return error_set(git->error, ERROR_INPUT,
                             "%s is a submodule, which lode does not check out; tune a copy of the "
                             "project that has its files committed",
                             name + 1);
    }
    return stored.data && staged.data ? 0 : -1;
}

/* Git gives it from the folder where it ran. */
static const char *ask_path(const struct git *git, const char *const *words)
{
    const char *path = git_line(git, words);
    return !path || *path == '/' ? path : arena_printf(git->arena, "%s/%s", git->folder, path);
}

static int locate(struct git *git, struct repository_tree *tree)
{
    if (!(tree->root = git_line(git, GIT_WORDS("rev-parse", "--show-toplevel"))) ||
        !(tree->folder = git_line(git, GIT_WORDS("rev-parse", "--show-prefix"))))
        return error_context(git->error, "%s must lie in a git checkout", git->folder);
    git->folder = tree->root;
    if (!(tree->commit = git_line(git, GIT_WORDS("rev-parse", "--verify", "HEAD^{commit}"))))
        return error_set(git->error, ERROR_INPUT, "%s has no commit yet", tree->root);
    const char *index = ask_path(git, GIT_WORDS("rev-parse", "--git-path", "index"));
    if (!index || !(tree->git_folder = ask_path(git, GIT_WORDS("rev-parse", "--git-common-dir"))))
        return -1;
    return git_divert(git, index, arena_printf(git->arena, "%s/objects", tree->git_folder));
}

static bool may_be_stored(const struct git *git, const struct repository_tree *tree,
                          struct names marked, const char *name)
{
    bool is_local = repository_is_untracked(tree, name);
    for (size_t i = 0; i < marked.list.count; i++)
        is_local |= strcmp(marked.list.items[i], name) == 0;
    if (is_local ? !secret_free_kind(name) : secret_is_file(name))
        return false;
    struct text content = {0};
    struct error unreadable;
    const char *path = arena_printf(git->arena, "%s/%s", git->folder, name);
    if (file_is_regular(path))
        file_read(path, TEXT_FILE_LIMIT, &content, &unreadable);
    bool is_clean = !secret_is_in(text_string(&content));
    text_free(&content);
    return is_clean;
}

static struct bytes diff(const struct git *git, const char *from, const char *to)
{
    return git_run(git, GIT_WORDS("diff-tree", "-p", "--binary", "--full-index", from, to));
}

/* Makes the patch anew in two parts, of which the second has the changes to `private`. */
static struct bytes split_patch(const struct git *git, const char *commit, const char *now,
                                struct names private)
{
    for (size_t i = 0; i < private.list.count; i++)
    private.list.items[i] = arena_printf(git->arena, ":(literal)%s", private.list.items[i]);
    const char *stored = run_on(git, GIT_WORDS("reset", "-q", commit, "--"), private) == 0
                             ? git_line(git, GIT_WORDS("write-tree"))
                             : NULL;
    if (!stored || !git_run(git, GIT_WORDS("read-tree", now)).data)
        return (struct bytes){0};
    struct bytes first = diff(git, commit, stored), second = diff(git, stored, now);
    if (!first.data || !second.data)
        return (struct bytes){0};
    struct text both = {0};
    text_append(&both, first.data, first.size);
    text_add(&both, REPOSITORY_NOT_STORED);
    text_append(&both, second.data, second.size);
    struct bytes patch = {arena_substring(git->arena, both.data, both.size), both.size};
    text_free(&both);
    return patch;
}

static int compare(struct loader *loader, const struct git *git, struct repository_tree *tree,
                   struct names secrets, struct names marked)
{
    const char *now = git_line(git, GIT_WORDS("write-tree"));
    if (!now)
        return -1;
    tree->uncommitted = diff(git, tree->commit, now);
    if (tree->uncommitted.size) {
        struct names private = {0},
                     changed = names_of(git_run(git, GIT_WORDS("diff-tree", "-r", "-z",
                                                               "--name-only", tree->commit, now)));
        loader_note(loader, "including uncommitted changes to %s", names_text(git->arena, changed));
        for (size_t i = 0; i < changed.list.count; i++)
            if (!may_be_stored(git, tree, marked, changed.list.items[i]))
                ARRAY_PUSH(private.list, changed.list.items[i]);
        if (private.list.count)
            tree->uncommitted = split_patch(git, tree->commit, now, private);
        free(private.list.items);
        free(changed.list.items);
    }
    /* Stored runs have these in their identities. A tree's name gives nothing of them away. */
    if (add_files(git, secrets) < 0)
        return -1;
    /* A wider space must not make the results so far stale. */
    const char *own = loader->problem->snapshot.files[0].path;
    const char *inside = arena_printf(git->arena, "%s/", tree->root);
    if (!tree->uncommitted.data ||
        (string_starts_with(own, inside) &&
         !git_run(git, GIT_WORDS("update-index", "--force-remove", "--", own + strlen(inside)))
              .data))
        return -1;
    tree->content = git_line(git, GIT_WORDS("write-tree"));
    return tree->content ? 0 : -1;
}

int repository_capture(struct loader *loader, const char *folder, struct repository_tree *tree)
{
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return error_errno(loader->error, ERROR_INPUT, "%s", folder);
    struct git git;
    struct names secrets = {0}, marked = {0};
    bool captured = git_open(&git, loader->arena, real, loader->error) == 0 &&
                    locate(&git, tree) == 0 && refuse_outside_content(&git) == 0 &&
                    add_changes(&git, &marked) == 0 &&
                    add_untracked(loader, &git, tree, &secrets) == 0 &&
                    compare(loader, &git, tree, secrets, marked) == 0;
    free(marked.list.items);
    free(secrets.list.items);
    git_close(&git);
    return captured ? 0 : -1;
}
