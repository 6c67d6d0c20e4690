/* Reads a command's options and operands, and prints its help. */
#include "cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

enum { HELP_WIDTH = 100 };

struct parser {
    const struct command *command;
    const struct option *options;
    size_t option_count;
    struct arena arena;
    struct error error;
    const struct option *open_list; /* takes the next operands */
};

static size_t count_choices(const char *const *choices)
{
    size_t count = 0;
    while (choices[count])
        count++;
    return count;
}

static const char *list_choices(struct arena *arena, const char *const *choices)
{
    const char *list = "";
    for (size_t i = 0; choices[i]; i++)
        list = arena_printf(arena, "%s%s%s", list, i ? ", " : "", choices[i]);
    return list;
}

static const char *option_heading(struct arena *arena, const struct option *option)
{
    return arena_printf(arena, "%s%s%s%s%s", option->letter ? option->letter : "",
                        option->letter ? ", " : "", option->name, option->value ? " " : "",
                        option->value ? option->value : "");
}

/* Continues a line that is at column `indent`, breaking between words. */
static void print_wrapped(const char *words, int indent)
{
    for (int column = indent; *words; words += strspn(words, " ")) {
        int length = (int)strcspn(words, " ");
        if (column > indent && column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, words);
        words += length;
    }
    putchar('\n');
}

static const char *usage_line(struct parser *parser)
{
    const char *operands = parser->command->operands ? parser->command->operands : "";
    return arena_printf(&parser->arena, "lode %s %s%s[OPTIONS]", parser->command->name, operands,
                        *operands ? " " : "");
}

static void print_help(struct parser *parser)
{
    static const char help_heading[] = "-h, --help";
    int width = (int)strlen(help_heading);
    for (size_t i = 0; i < parser->option_count; i++) {
        int length = (int)strlen(option_heading(&parser->arena, &parser->options[i]));
        width = length > width ? length : width;
    }
    printf("%s\n\nUsage: %s\n\nOptions:\n", parser->command->summary, usage_line(parser));
    for (size_t i = 0; i < parser->option_count; i++) {
        const struct option *option = &parser->options[i];
        const char *help = option->help;
        if (option->choices)
            help = arena_printf(&parser->arena, "%s [%s]", help,
                                list_choices(&parser->arena, option->choices));
        print_wrapped(help, printf("  %-*s  ", width, option_heading(&parser->arena, option)));
    }
    printf("  %-*s  Show this help\n", width, help_heading);
    if (parser->command->example)
        printf("\nExample:\n  %s\n", parser->command->example);
}

static const struct option *find_option(struct parser *parser, const char *name)
{
    const char **names = arena_new(&parser->arena, parser->option_count + 1, sizeof *names);
    for (size_t i = 0; i < parser->option_count; i++) {
        const struct option *option = &parser->options[i];
        if (strcmp(option->name, name) == 0 ||
            (option->letter && strcmp(option->letter, name) == 0))
            return option;
        names[i] = option->name;
    }
    names[parser->option_count] = "--help";
    const char *nearest = string_nearest(name, names, parser->option_count + 1);
    if (nearest)
        error_format(&parser->error, ERROR_INPUT, "unknown option '%s'; did you mean '%s'?", name,
                     nearest);
    else
        error_format(&parser->error, ERROR_INPUT,
                     "unknown option '%s'; `lode help %s` lists the options", name,
                     parser->command->name);
    return NULL;
}

static int check_choice(struct parser *parser, const struct option *option, const char *value)
{
    size_t count = count_choices(option->choices);
    for (size_t i = 0; i < count; i++)
        if (strcmp(option->choices[i], value) == 0)
            return 0;
    const char *nearest = string_nearest(value, option->choices, count);
    return error_set(&parser->error, ERROR_INPUT, "%s takes one of %s, not '%s'%s", option->name,
                     list_choices(&parser->arena, option->choices), value,
                     nearest ? arena_printf(&parser->arena, "; did you mean '%s'?", nearest) : "");
}

static int set_whole_number(struct parser *parser, const struct option *option, const char *value)
{
    unsigned least = option->count ? 1 : 0;
    char *end;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || number < least)
        return error_set(&parser->error, ERROR_INPUT,
                         "%s takes a whole number of at least %u, not '%s'", option->name, least,
                         value);
    if (errno)
        return error_set(&parser->error, ERROR_INPUT, "%s %s is too large", option->name, value);
    *(option->count ? option->count : option->number) = number;
    return 0;
}

static int set_option(struct parser *parser, const struct option *option, const char *value)
{
    if (option->choices && check_choice(parser, option, value) < 0)
        return -1;
    if (option->count || option->number)
        return set_whole_number(parser, option, value);
    if (option->seconds && !duration_parse(value, option->seconds))
        return error_set(&parser->error, ERROR_INPUT,
                         "%s takes a duration such as 90s, 20m or 2h, not '%s'", option->name,
                         value);
    if (option->string)
        *option->string = value;
    if (option->list)
        ARRAY_PUSH(option->list->words, value);
    return 0;
}

/* Gives the number of words taken, or -1. `next` is NULL at the end of the line. */
static int take_option(struct parser *parser, const char *word, const char *next)
{
    size_t length = strcspn(word, "=");
    const struct option *option =
        find_option(parser, arena_substring(&parser->arena, word, length));
    if (!option)
        return -1;
    bool attached = word[length] == '=';
    parser->open_list = option->takes_many && !attached ? option : NULL;
    if (option->flag) {
        if (attached)
            return error_set(&parser->error, ERROR_INPUT, "%s takes no value", option->name);
        *option->flag = true;
        return 1;
    }
    /* In "-o --quiet" the value was forgotten, most likely as an unset shell variable. */
    const char *value = attached ? word + length + 1 : next;
    if (!value || !*value || (!attached && string_starts_with(value, "--")))
        return error_set(&parser->error, ERROR_INPUT, "%s needs a value, as in '%s %s'",
                         option->name, option->name, option->value);
    if (set_option(parser, option, value) < 0)
        return -1;
    return attached ? 1 : 2;
}

static int take_words(struct parser *parser, int argc, char **argv, size_t *operand_count)
{
    const struct command *command = parser->command;
    bool only_operands = false;
    for (int at = 1, taken; at < argc; at += taken) {
        taken = 1;
        if (!only_operands && parser->open_list && argv[at][0] != '-')
            ARRAY_PUSH(parser->open_list->list->words, argv[at]);
        else if (only_operands || argv[at][0] != '-' || !argv[at][1])
            argv[++*operand_count] = argv[at];
        else if (strcmp(argv[at], "--") == 0)
            only_operands = true;
        else
            taken = take_option(parser, argv[at], at + 1 < argc ? argv[at + 1] : NULL);
        if (taken < 0)
            return -1;
    }
    if (*operand_count < command->least_operands)
        return error_set(&parser->error, ERROR_INPUT, "missing operand; usage: %s",
                         usage_line(parser));
    if (*operand_count > command->most_operands)
        return error_set(&parser->error, ERROR_INPUT, "unexpected operand '%s'; usage: %s",
                         argv[command->most_operands + 1], usage_line(parser));
    return 0;
}

/* Help wins over any mistake elsewhere on the line. */
static bool wants_help(int argc, char **argv)
{
    for (int at = 1; at < argc && strcmp(argv[at], "--") != 0; at++)
        if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0)
            return true;
    return false;
}

int command_parse(const struct command *command, const struct option *options, size_t option_count,
                  int argc, char **argv, size_t *operand_count)
{
    struct parser parser = {.command = command, .options = options, .option_count = option_count};
    int status = COMMAND_CONTINUE;
    *operand_count = 0;
    if (wants_help(argc, argv)) {
        print_help(&parser);
        status = 0;
    } else if (take_words(&parser, argc, argv, operand_count) < 0) {
        status = log_error(&parser.error);
    }
    arena_free(&parser.arena);
    return status;
}
