#include "base/secrets.h"

#include <ctype.h>
#include <string.h>

#include "base/heap.h"
#include "base/secret_patterns.h"
#include "base/text.h"
#include "base/util.h"

// Hiding a shorter one wherever it occurs would shred the log, and give it away by the gaps.
#define MIN_SECRET ((size_t)4)
#define MIN_STREAM_KEY ((size_t)12)
// A text this long may have been cut to fit somewhere, in the middle of a secret.
#define MIN_CUT_TEXT 500

static size_t size_of(struct tl_slice span)
{
    return (size_t)(span.end - span.start);
}

void tl_secrets_free(struct tl_secrets *secrets)
{
    tl_buffer_free(&secrets->forms);
}

// Starts from a zeroed `form`.
static bool next_form(const struct tl_secrets *secrets, struct tl_slice *form)
{
    if (!secrets || secrets->forms.failed || !secrets->forms.size ||
        form->end == secrets->forms.data + secrets->forms.size)
        return false;
    size_t size = 0;
    const char *at = form->end ? form->end : secrets->forms.data;
    memcpy(&size, at, sizeof size);
    *form = (struct tl_slice){at + sizeof size, at + sizeof size + size};
    return true;
}

static void add_form(struct tl_secrets *secrets, const char *text, size_t size)
{
    if (size < MIN_SECRET)
        return;
    for (struct tl_slice form = {0}; next_form(secrets, &form);)
        if (size_of(form) == size && memcmp(form.start, text, size) == 0)
            return;
    tl_buffer_add(&secrets->forms, &size, sizeof size);
    tl_buffer_add(&secrets->forms, text, size);
}

// Takes `text`.
static void add_built(struct tl_secrets *secrets, struct tl_buffer *text)
{
    secrets->forms.failed |= text->failed;
    add_form(secrets, text->data, text->size);
    tl_buffer_free(text);
}

enum escapes {
    AS_TEXT,
    AS_ASCII_TEXT,
    AS_ASCII_JSON,
    AS_BYTES,
    ESCAPES_COUNT
};

// As Python's repr, its ascii or JSON would show it between `quote`s.
static struct tl_buffer escape(struct tl_slice secret, char quote, enum escapes escapes)
{
    static const char plain[] = "\n\r\t", letters[] = "nrt";
    struct tl_buffer text = {0};
    for (const char *at = secret.start, *from = at; at < secret.end; from = at) {
        uint32_t code = escapes == AS_BYTES ? (unsigned char)*at++ : tl_utf8_next(&at, secret.end);
        const char *control = code && code < ' ' ? strchr(plain, (int)code) : NULL;
        if (control || code == '\\' || code == (uint32_t)quote)
            tl_buffer_printf(&text, "\\%c", control ? letters[control - plain] : *from);
        else if (code >= ' ' && (code < 0x80 || escapes == AS_TEXT))
            tl_buffer_add(&text, from, (size_t)(at - from));
        else if (escapes != AS_ASCII_JSON && code <= 0xFF)
            tl_buffer_printf(&text, "\\x%02x", code);
        else if (code <= 0xFFFF)
            tl_buffer_printf(&text, "\\u%04x", code);
        else if (escapes == AS_ASCII_TEXT)
            tl_buffer_printf(&text, "\\U%08x", code);
        else
            tl_buffer_printf(&text, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
    }
    return text;
}

// JSON is often printed inside a repr, and so escaped twice.
static void add_escaped(struct tl_secrets *secrets, struct tl_slice secret, char quote, enum escapes escapes)
{
    struct tl_buffer once = escape(secret, quote, escapes);
    if (quote == '"' && escapes == AS_ASCII_JSON && once.size && !once.failed) {
        struct tl_buffer twice = escape((struct tl_slice){once.data, once.data + once.size}, '\'', AS_TEXT);
        add_built(secrets, &twice);
    }
    add_built(secrets, &once);
}

// Letters, digits and `safe` are not encoded. A space in `safe` becomes `+`.
static void add_percent_encoded(struct tl_secrets *secrets, struct tl_slice secret, const char *safe)
{
    struct tl_buffer text = {0};
    for (const char *at = secret.start; at < secret.end; at++) {
        if (isalnum((unsigned char)*at) || (*at && strchr(safe, *at)))
            tl_buffer_add(&text, *at == ' ' ? "+" : at, 1);
        else
            tl_buffer_printf(&text, "%%%02X", (unsigned char)*at);
    }
    add_built(secrets, &text);
}

static void add_base64(struct tl_secrets *secrets, struct tl_slice secret)
{
    struct tl_buffer text = {0};
    tl_base64_add(&text, secret.start, size_of(secret));
    add_built(secrets, &text);
}

static void add_forms(struct tl_secrets *secrets, struct tl_slice secret)
{
    if (size_of(secret) < MIN_SECRET)
        return;
    add_form(secrets, secret.start, size_of(secret));
    for (enum escapes escapes = AS_TEXT; escapes < ESCAPES_COUNT; escapes++) {
        add_escaped(secrets, secret, '\'', escapes);
        add_escaped(secrets, secret, '"', escapes);
    }
    add_percent_encoded(secrets, secret, "-._~");
    add_percent_encoded(secrets, secret, "-._~/");
    add_percent_encoded(secrets, secret, "-._~ ");
    add_base64(secrets, secret);
    // What is printed is logged a line at a time.
    for (const char *line = secret.start, *end; line < secret.end; line = end + (end < secret.end)) {
        for (end = line; end < secret.end && *end != '\n' && *end != '\r';)
            end++;
        add_form(secrets, line, (size_t)(end - line));
    }
}

void tl_secrets_add(struct tl_secrets *secrets, const char *text, size_t size)
{
    add_forms(secrets, (struct tl_slice){text, text + size});
}

static struct tl_slice percent_decoded(struct tl_slice text, struct tl_buffer *out)
{
    while (text.start < text.end)
        tl_buffer_add(out, &(char){tl_percent_next(&text.start, text.end)}, 1);
    return (struct tl_slice){tl_buffer_text(out), tl_buffer_text(out) + out->size};
}

static void add_from_url(void *user, struct tl_slice password, struct tl_slice url)
{
    struct tl_secrets *secrets = user;
    TL_AUTO_BUFFER struct tl_buffer decoded = {0};
    TL_AUTO_BUFFER struct tl_buffer login = {0};
    // A short RTMP or SRT key is a word such as `porch`, which is hidden only in its URL.
    const size_t label = strlen("streamid=");
    bool is_key = strchr("/?", password.start[-1]) || ((size_t)(password.start - url.start) > label &&
                                                       strncasecmp(password.start - label, "streamid=", label) == 0);
    if (is_key && size_of(password) < MIN_STREAM_KEY)
        return;
    add_forms(secrets, password);
    add_forms(secrets, percent_decoded(password, &decoded));
    // HTTP's basic authentication.
    if (password.start[-1] == ':')
        add_base64(secrets, percent_decoded((struct tl_slice){url.start + strlen("://"), password.end}, &login));
    secrets->forms.failed |= decoded.failed || login.failed;
}

void tl_secrets_add_urls(struct tl_secrets *secrets, const char *value, size_t size)
{
    tl_match_secrets((struct tl_slice){value, value + size}, TL_TEXT_VALUE, add_from_url, secrets);
}

void tl_secrets_add_all(struct tl_secrets *secrets, const struct tl_secrets *others)
{
    secrets->forms.failed |= others && others->forms.failed;
    if (others && others->forms.size)
        tl_buffer_add(&secrets->forms, others->forms.data, others->forms.size);
}

// Digits inside a longer number, such as a timestamp, are not a match.
static bool is_inside_number(struct tl_slice found, struct tl_slice text)
{
    for (const char *at = found.start; at < found.end; at++)
        if (!isdigit((unsigned char)*at))
            return false;
    return (found.start > text.start && isdigit((unsigned char)found.start[-1])) ||
           (found.end < text.end && isdigit((unsigned char)*found.end));
}

static void find_form(struct tl_slice form, struct tl_slice text, tl_secret_visitor *visit, void *user)
{
    for (const char *at = text.start; (at = memmem(at, (size_t)(text.end - at), form.start, size_of(form))); at++) {
        struct tl_slice found = {at, at + size_of(form)};
        if (!is_inside_number(found, text))
            visit(user, found, found);
    }
}

// Finds the part of a secret on either side of `gap`, where the text was truncated.
static void find_partial(const struct tl_secrets *secrets, struct tl_slice text, struct tl_slice gap,
                         tl_secret_visitor *visit, void *user)
{
    for (struct tl_slice form = {0}; next_form(secrets, &form);) {
        for (size_t size = TL_MIN(size_of(form), TL_SECRETS_LOOKAHEAD); size >= MIN_SECRET; size--) {
            if (size <= (size_t)(gap.start - text.start) && memcmp(gap.start - size, form.start, size) == 0)
                visit(user, (struct tl_slice){gap.start - size, gap.start}, gap);
            if (size <= (size_t)(text.end - gap.end) && memcmp(gap.end, form.end - size, size) == 0)
                visit(user, (struct tl_slice){gap.end, gap.end + size}, gap);
        }
    }
}

static void find_cut_secrets(const struct tl_secrets *secrets, struct tl_slice text, tl_secret_visitor *visit,
                             void *user)
{
    if (!secrets || !secrets->forms.size)
        return;
    // Few, since a progress bar may be nothing but dots.
    const char *at = text.start;
    for (int left = 8; left && (at = memmem(at, (size_t)(text.end - at), "...", 3)); left--, at += 3)
        find_partial(secrets, text, (struct tl_slice){at, at + 3}, visit, user);
    if (size_of(text) < MIN_CUT_TEXT)
        return;
    // A long log record ends with a note in brackets.
    const char *note = text.end[-1] == ']' ? memrchr(text.end - 64, '[', 64) : NULL;
    find_partial(secrets, text, (struct tl_slice){note ? note - 1 : text.end, text.end}, visit, user);
}

static void find_all(const struct tl_secrets *secrets, struct tl_slice text, enum tl_text_kind kind,
                     tl_secret_visitor *visit, void *user)
{
    tl_match_secrets(text, kind, visit, user);
    for (struct tl_slice form = {0}; next_form(secrets, &form);)
        find_form(form, text, visit, user);
}

// Secrets may overlap, so each marks its bytes, and a run of marks is hidden as one.
struct marks {
    struct tl_slice text;
    char *bytes; // NULL until one is found
    bool has_failed;
};

static void mark(void *user, struct tl_slice secret, struct tl_slice whole)
{
    (void)whole;
    struct marks *marks = user;
    marks->has_failed |= !marks->bytes && !(marks->bytes = tl_calloc(size_of(marks->text) + 1, 1));
    if (marks->bytes)
        memset(marks->bytes + (secret.start - marks->text.start), 1, size_of(secret));
}

void tl_secrets_hide(const struct tl_secrets *secrets, const char *text, size_t size, enum tl_text_kind kind,
                     struct tl_buffer *out)
{
    struct marks marks = {{text, text + size}, .has_failed = secrets && secrets->forms.failed};
    find_all(secrets, marks.text, kind, mark, &marks);
    find_cut_secrets(secrets, marks.text, mark, &marks);
    if (marks.has_failed)
        tl_buffer_add_text(out, TL_HIDDEN);
    else if (!marks.bytes)
        tl_buffer_add(out, text, size);
    for (size_t at = 0, end = 0; marks.bytes && !marks.has_failed && at < size; at = end) {
        while (end < size && marks.bytes[end] == marks.bytes[at])
            end++;
        tl_buffer_add(out, marks.bytes[at] ? TL_HIDDEN : text + at, marks.bytes[at] ? strlen(TL_HIDDEN) : end - at);
    }
    free(marks.bytes);
}

static void move_split(void *user, struct tl_slice secret, struct tl_slice whole)
{
    const char **split = user;
    if (whole.start < *split && *split <= secret.end)
        *split = whole.start;
}

size_t tl_secrets_split(const struct tl_secrets *secrets, const char *text, size_t size, size_t limit)
{
    const char *wanted = text + tl_utf8_cut(text, size, limit), *split = wanted;
    struct tl_slice near = {wanted - TL_MIN((size_t)(wanted - text), TL_SECRETS_LOOKAHEAD),
                            text + TL_MIN(size, limit + TL_SECRETS_LOOKAHEAD)};
    find_all(secrets, near, TL_TEXT_ANY, move_split, (void *)&split);
    return (size_t)((split > text ? split : wanted) - text);
}
