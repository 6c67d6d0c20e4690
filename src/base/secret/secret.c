#include "base/secret/secret.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { SHORTEST_VALUE = 8, SHORTEST_KEY = 16, LARGEST_FILE = 1 << 16, MOST_REMEMBERED = 4096 };

/* Every list of patterns here is matched without regard to case. */
static const char secret_names[] =
    "*KEY *KEY[0-9S] *KEY_* *TOKEN *TOKEN[0-9_]* *SECRET* *PASSW* *PASS *PASS[0-9] *_PWD *_PAT "
    "*PASSPHRASE* *CREDENTIAL* *_AUTH *_AUTH[0-9_]* *_JWT *COOKIE* *WEBHOOK* *CONNECTION_STRING*";

/* Source code is full of keys and tokens of other kinds, so fewer names count in a text. The
 * rest of secret_names count only if the value looks like a generated key. */
static const char assigned_names[] =
    "*API_KEY* *APIKEY *ACCESS_KEY* *PRIVATE_KEY *SECRET "
    "*SECRET_KEY *TOKEN *TOKEN[0-9] *PASSWORD *PASSWD *_PASS *_PWD";

static const char key_prefixes[] = "sk-* sk_live_* gh[opsur]_* github_pat_* glpat-* hf_* nvapi-* "
                                   "xox[abps]-* pypi-* npm_* AKIA* ASIA* AIza* eyJ*";

static const char secret_files[] =
    ".env .env.* .envrc *.env *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx *.keytab *.ppk *.gpg "
    "*.tfvars *.tfstate id_rsa* id_dsa* id_ecdsa* id_ed25519* *netrc .npmrc .pypirc .pgpass .s3cfg "
    "*htpasswd *kubeconfig* secret.* secrets.* credentials.* passwords.* api[-_]key.* "
    "api[-_]keys.* local_settings.py";

/* These count only if the file is not source code, which secret_sharing.cu is. */
static const char secret_data_files[] =
    "*secret* *credential* *passw* *api[-_]key* *apikey* *service[-_]account* token token.* "
    "*[-_.]token *[-_]token.* key key.* *[-_]key *[-_]key.* auth.json";

static const char secret_folders[] = ".ssh .aws .azure .gnupg .kube .docker secrets .secrets";

static const char source_files[] =
    "*.[ch] *.cc *.hh *.[ch]pp *.[ch]xx *.[ch]++ *.cu *.cuh *.hip *.cl *.clh *.inc *.inl *.[it]pp "
    "*.tcc *.def *.[ch].in *.hpp.in *.s *.asm *.ptx *.ll *.mlir *.hlsl *.hlsli *.glsl *.comp "
    "*.wgsl "
    "*.slang *.metal *.ispc *.f *.for *.fpp *.f[0-9][0-9] *.cuf *.fypp *.py *.pyi *.pyx *.pxd *.rs "
    "*.go *.jl *.java *.scala *.kt *.cs *.swift *.m *.mm *.zig *.d *.chpl *.mojo *.r *.lua *.pl "
    "*.rb *.js *.ts *.hs *.ml *.sh *.bash *.awk *.mk *.mak *.cmake makefile* gnumakefile "
    "cmakelists.txt meson.build *.bazel *.bzl configure.ac pyproject.toml cargo.toml "
    "requirements*.txt *.md *.rst readme* license*";

struct values {
    ARRAY(const char *) list;
};

static struct values of_variables, of_files;

bool secret_is_name(const char *name)
{
    return string_matches_any(name, secret_names, true);
}

static bool has_folder(const char *path, const char *patterns)
{
    struct arena arena = {0};
    bool found = false;
    for (const char *end; !found && (end = strchr(path, '/')); path = end + 1)
        found = string_matches_any(arena_substring(&arena, path, end - path), patterns, true);
    arena_free(&arena);
    return found;
}

bool secret_is_file(const char *path)
{
    const char *name = path_basename(path);
    return string_matches_any(name, secret_files, true) || has_folder(path, secret_folders) ||
           (string_matches_any(name, secret_data_files, true) &&
            !string_matches_any(name, source_files, true));
}

bool secret_free_kind(const char *path)
{
    return *path != '.' && !strstr(path, "/.") &&
           string_matches_any(path_basename(path), source_files, true) && !secret_is_file(path);
}

static size_t count_of(struct bytes value, int (*is_kind)(int))
{
    size_t count = 0;
    for (size_t i = 0; i < value.size; i++)
        count += is_kind((unsigned char)value.data[i]) != 0;
    return count;
}

/* A name such as hf_llama2_attention has no long run of random characters, and a constant in
 * hexadecimal is code. */
static bool looks_generated(struct bytes key)
{
    size_t run = 0;
    for (size_t i = 0; i < key.size && run < SHORTEST_KEY; i++)
        run = isalnum((unsigned char)key.data[i]) ? run + 1 : 0;
    return run == SHORTEST_KEY && count_of(key, isdigit) && !string_starts_with(key.data, "0x");
}

/* Returns the value in `= "VALUE"`, `: VALUE` or ` "VALUE"`, unless it reads as code or a figure.
 * `name = VALUE` is a setting in an INI file, but also code, so there it must be less like a name.
 */
static struct bytes assigned_value(const char *name, const char *after_name)
{
    bool is_password = strcasestr(name, "passw") != NULL;
    const char *at = after_name + strspn(after_name, "\"'");
    at += strspn(at, " \t");
    bool has_operator = *at == '=' || *at == ':', is_spaced = *at == '=' && at[1] == ' ';
    at += has_operator;
    at += strspn(at, " \t");
    bool is_quoted = *at == '"' || *at == '\'';
    struct bytes value = {at + is_quoted, strspn(at + is_quoted, ALPHANUMERIC "_+/=.~:@!#%^*-")};
    char next = value.data[value.size];
    bool is_setting = strchr("\r\n", next) && count_of(value, isdigit) &&
                      !memchr(value.data, '.', value.size) &&
                      (!strcasestr(name, "token") || looks_generated(value));
    bool is_whole = is_quoted   ? next == *at
                    : is_spaced ? is_setting
                                : has_operator && strchr(" \r\n", next);
    bool is_figure = value.data[strspn(value.data, "0123456789")] == '.';
    bool is_random = count_of(value, isalpha) >= 3 && (is_password || count_of(value, isdigit));
    return is_whole && value.size >= SHORTEST_VALUE && is_random && !is_figure ? value
                                                                               : (struct bytes){0};
}

static struct bytes private_key_at(const char *at)
{
    if (!string_starts_with(at, "BEGIN ") || !memmem(at, strcspn(at, "\n"), "PRIVATE KEY", 11))
        return (struct bytes){0};
    const char *end = strstr(at, "-----END");
    return (struct bytes){at, end ? (size_t)(end - at) : strcspn(at, "`")};
}

static struct bytes password_of(const char *login, const char *end)
{
    const char *colon = end ? memchr(login, ':', (size_t)(end - login)) : NULL;
    return colon && !string_starts_with(colon + 1, SECRET_MARK)
               ? (struct bytes){colon + 1, (size_t)(end - colon - 1)}
               : (struct bytes){0};
}

/* A conda channel has its token in the path, after /t/. A forum has a title there. */
static struct bytes url_secret(const char *host)
{
    size_t length = strcspn(host, "/ \n\"'");
    struct bytes password = password_of(host, memrchr(host, '@', length));
    if (password.size || !string_starts_with(host + length, "/t/"))
        return password;
    struct bytes token = {host + length + 3, strspn(host + length + 3, ALPHANUMERIC "_-")};
    return token.size >= SHORTEST_KEY && 3 * count_of(token, isdigit) >= token.size
               ? token
               : (struct bytes){0};
}

static struct bytes curl_password(const char *options)
{
    enum { LONGEST_COMMAND = 512 };
    for (const char *at = options; *at == ' ' && at < options + LONGEST_COMMAND;
         at += 1 + strcspn(at + 1, " \n")) {
        if (!string_starts_with(at, " -u ") && !string_starts_with(at, " --user "))
            continue;
        const char *login = strchr(at + 1, ' ');
        login += strspn(login, " \"'");
        return password_of(login, login + strcspn(login, " \n\"'$"));
    }
    return (struct bytes){0};
}

/* Returns the secret that the word at `at` begins or introduces; its size is 0 if there is none. */
static struct bytes secret_at(const char *at, size_t length)
{
    const char *after = at + length;
    char word[64] = "";
    memcpy(word, at, length < sizeof word ? length : sizeof word - 1);
    struct bytes of_request = string_starts_with(after, "://") ? url_secret(after + 3)
                              : strcmp(word, "curl") == 0      ? curl_password(after)
                                                               : (struct bytes){0};
    if (of_request.size)
        return of_request;
    bool is_bearer = strcmp(word, "Bearer") == 0 && *after == ' ';
    const char *start = is_bearer ? after + 1 : at;
    struct bytes key = {start, strspn(start, ALPHANUMERIC "_.-")};
    if (looks_generated(key) && (is_bearer || string_matches_any(word, key_prefixes, false)))
        return key;
    if (*after && strchr("\"' \t=:", *after)) {
        struct bytes value = assigned_value(word, after);
        if (value.size && (string_matches_any(word, assigned_names, true) ||
                           (secret_is_name(word) && looks_generated(value))))
            return value;
    }
    return private_key_at(at);
}

static struct bytes find_secret(const char *text)
{
    while (*text) {
        size_t length = isalnum((unsigned char)*text) ? strspn(text, ALPHANUMERIC "_-") : 0;
        struct bytes found = length ? secret_at(text, length) : (struct bytes){0};
        if (found.size)
            return found;
        text += length ? length : 1;
    }
    return (struct bytes){0};
}

bool secret_is_in(const char *text)
{
    return find_secret(text).size > 0;
}

static void remember(struct values *values, struct bytes value)
{
    if (value.size >= SHORTEST_VALUE && *value.data != '/' && values->list.count < MOST_REMEMBERED)
        ARRAY_PUSH(values->list, string_intern_bytes(value));
}

static void remember_variables(void)
{
    struct arena arena = {0};
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (value && secret_is_name(arena_substring(&arena, *entry, value - *entry)))
            remember(&of_variables, (struct bytes){value + 1, strlen(value + 1)});
    }
    arena_free(&arena);
}

void secret_remember_file(const char *path)
{
    static const char separators[] = " \t\r\n\"',;=:{}[]()<>";
    struct text content = {0};
    struct error ignored;
    if (file_is_regular(path))
        file_read(path, LARGEST_FILE, &content, &ignored);
    for (const char *at = text_string(&content); *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        const char *next = at + length + strspn(at + length, "\"' ");
        /* A setting's name is no secret, but base64 also ends in '='. */
        bool is_name = *next == ':' || (*next == '=' && !strchr("=\"'\r\n", next[1]));
        if (!is_name)
            remember(&of_files, (struct bytes){at, length});
        at += length;
    }
    text_free(&content);
}

void secret_remember_text(const char *text)
{
    remember(&of_files, find_secret(text));
}

/* `value` is the string to hide, or NULL for whatever has the form of a secret. */
static const char *hide(struct arena *arena, const char *text, const char *value)
{
    struct text out = {0};
    for (;;) {
        struct bytes found =
            value ? (struct bytes){strstr(text, value), strlen(value)} : find_secret(text);
        if (!found.data)
            break;
        text_printf(&out, "%.*s" SECRET_MARK, (int)(found.data - text), text);
        text = found.data + found.size;
    }
    if (out.size)
        text = arena_printf(arena, "%s%s", out.data, text);
    text_free(&out);
    return text;
}

const char *secret_redact(struct arena *arena, const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!text || !*text)
        return text;
    pthread_once(&once, remember_variables);
    for (size_t i = 0; i < of_variables.list.count; i++)
        text = hide(arena, text, of_variables.list.items[i]);
    return hide(arena, text, NULL);
}

bool secret_is_hidden(const char *text)
{
    struct arena arena = {0};
    bool is_hidden = secret_redact(&arena, text) != text;
    arena_free(&arena);
    return is_hidden;
}

const char *secret_redact_output(struct arena *arena, const char *text)
{
    text = secret_redact(arena, text);
    for (size_t i = 0; text && *text && i < of_files.list.count; i++)
        text = hide(arena, text, of_files.list.items[i]);
    return text;
}
