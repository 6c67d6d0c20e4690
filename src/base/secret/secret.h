/* Recognises keys and passwords, so that they stay out of runs and prompts.
 *
 * What a child or a model gets is decided by lists of what is allowed. These tests come second, and
 * catch a secret that lies among the allowed things. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

#define SECRET_MARK "[hidden]"

/* Whether a variable or a setting of this name is likely to hold a secret, as HF_TOKEN is. */
bool secret_is_name(const char *name);
/* Whether a file of this name is likely to hold secrets, as .env or deploy.pem is. */
bool secret_is_file(const char *path);
/* Whether the file is source code, a build file or a document, and not named like a secret. Data,
 * settings and hidden files are not. */
bool secret_free_kind(const char *path);
/* Whether the text holds something that has the form of a key or of a password's assignment. */
bool secret_is_in(const char *text);

/* Whether secret_redact would hide any of the text. */
bool secret_is_hidden(const char *text);

/* Has the values in a file of secrets hidden by secret_redact_output. Call it before there are
 * threads. */
void secret_remember_file(const char *path);
/* Likewise for the secret in a text, which a compiler may quote without its name. */
void secret_remember_text(const char *text);

/* Returns the text with SECRET_MARK in place of all that secret_is_in finds, and of the values of
 * this process's secret variables. The result is `text` itself if there is none. */
const char *secret_redact(struct arena *arena, const char *text);
/* Also hides the remembered values. Some are ordinary words, so this is not for source code. */
const char *secret_redact_output(struct arena *arena, const char *text);
