// A log line opens with a header of times, names and punctuation, in an order that differs for each library. So this
// walks the words, takes the first that is a level, and gives up where prose begins: a message may hold any word.
#include "runtime/log/printed_level.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"
#include "runtime/log/printed.h"

#define LONGEST_HEADER ((size_t)160)
#define NO_LEVEL (-1)

static const struct {
    const char *word;
    enum tl_level level;
} levels[] = {
    {"TRACE", TL_TRACE},  {"DEBUG", TL_DEBUG},   {"VERBOSE", TL_DEBUG}, {"INFO", TL_INFO},    {"NOTICE", TL_INFO},
    {"SUCCESS", TL_INFO}, {"WARN", TL_WARN},     {"ERR", TL_WARN},      {"FATAL", TL_WARN},   {"FAILED", TL_WARN},
    {"PANIC", TL_WARN},   {"CRITICAL", TL_WARN}, {"ERROR", TL_WARN},    {"WARNING", TL_WARN}, {"EXCEPTION", TL_WARN},
};

struct word {
    const char *line, *start, *end;
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '.' || byte == '/';
}

static bool follows(struct word word, const char *text)
{
    size_t size = strlen(text);
    return (size_t)(word.start - word.line) >= size && memcmp(word.start - size, text, size) == 0;
}

static bool consists_of(struct word word, const char *bytes)
{
    return strspn(word.start, bytes) >= (size_t)(word.end - word.start);
}

// glog and absl: `I0102 `. ONNX Runtime: `[I:`. TensorRT: `[I]`. TensorFlow: `12:00:00.123: I `.
static int level_of_letter(struct word word)
{
    size_t size = (size_t)(word.end - word.start), digits = strspn(word.start + 1, "0123456789");
    bool is_dated = digits >= 3 && digits == size - 1 && *word.end == ' ' && isdigit((unsigned char)word.end[1]);
    bool is_bracketed = size == 1 && follows(word, "[") && (*word.end == ':' || *word.end == ']');
    bool is_after_time = size == 1 && isdigit((unsigned char)*word.line) && follows(word, ": ") && *word.end == ' ';
    if (!is_dated && !is_bracketed && !is_after_time)
        return NO_LEVEL;
    return *word.start == 'I'           ? TL_INFO
           : strchr("DV", *word.start)  ? TL_DEBUG
           : strchr("WEF", *word.start) ? TL_WARN
                                        : NO_LEVEL;
}

// In small letters, `info` is an ordinary word unless it is marked off.
static bool is_marked_as_level(struct word word)
{
    return follows(word, "[") || follows(word, "level=") || follows(word, "level\":\"") ||
           follows(word, "level\": \"") || (word.start == word.line && *word.end == ':');
}

static int level_of_word(struct word word)
{
    size_t size = (size_t)(word.end - word.start);
    for (size_t i = 0; i < TL_LENGTH(levels); i++) {
        if (size != strlen(levels[i].word) || strncasecmp(word.start, levels[i].word, size) != 0)
            continue;
        if (levels[i].level == TL_WARN || memcmp(word.start, levels[i].word, size) == 0 || is_marked_as_level(word))
            return (int)levels[i].level;
    }
    return level_of_letter(word);
}

// As in `KeyError: 'INFO'`.
static bool names_an_exception(struct word word)
{
    struct word rest = {word.line, word.end, word.end};
    return *word.end == ':' && (follows(rest, "Error") || follows(rest, "Exception") || follows(rest, "Warning"));
}

// A plain word and then another. A logger's name may stand before the level, but only after a time or a bracket.
static bool begins_prose(struct word word)
{
    bool is_plain = consists_of(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") && *word.end == ' ';
    return is_plain && (isalpha((unsigned char)*word.line) ? isalpha((unsigned char)word.end[1])
                                                           : islower((unsigned char)word.end[1]));
}

enum tl_level tl_printed_level(const char *text, size_t size, bool *is_stated)
{
    char header[LONGEST_HEADER + 1];
    *is_stated = false;
    header[tl_printed_strip(text, TL_MIN(size, LONGEST_HEADER), header)] = '\0';
    // A traceback's source lines are indented. Some loggers pad `INFO` to the width of `DEBUG`.
    if (header[0] == '\t' || strspn(header, " ") > 1)
        return TL_WARN;

    for (struct word word = {header, header, header}; *word.end;) {
        for (word.start = word.end; *word.start && !is_word_byte(*word.start);)
            word.start++;
        for (word.end = word.start; is_word_byte(*word.end);)
            word.end++;
        int level = *word.start ? level_of_word(word) : NO_LEVEL;
        *is_stated = level != NO_LEVEL || names_an_exception(word);
        if (level != NO_LEVEL)
            return (enum tl_level)level;
        if (*is_stated || begins_prose(word))
            break;
    }
    return TL_WARN;
}
