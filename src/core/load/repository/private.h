/* What the files that load a repository share. */
#pragma once

#include "core/load/private.h"
#include "core/load/repository/repository.h"

/* Asks git about the folder, and changes nothing there. The loader's arena owns the result. */
int repository_capture(struct loader *loader, const char *folder, struct repository_tree *tree);
/* Takes the tree into the snapshot, or from it. `node` names the folder. */
int repository_read_tree(struct loader *loader, const struct json *node,
                         struct repository_tree *tree);
/* Gives the file's variant its identity. In a derived problem, the patched one then replaces it. */
int repository_finish_variant(struct loader *loader);
