#include "bridge/presence.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error_code.h"
#include "wire/json.h"

#define PREFIX "tatolab."
// A dot would split a name into two tokens. No name holds this character, nor a wildcard.
#define IN_PLACE_OF_DOT ':'
#define MAX_IDENTITY 64
#define ANSWER_OVERHEAD 256

static void swap(char *text, char from, char to)
{
    for (; (text = strchr(text, from)); text++)
        *text = to;
}

// `names` ends with NULL.
static const char *build(char subject[TL_SUBJECT_SIZE], const char *from, const char *kind, const char *const *names)
{
    char token[TL_NAME_SIZE] = "*";
    if (from)
        tl_name_cast(from, token);
    swap(token, '.', IN_PLACE_OF_DOT);
    int length = snprintf(subject, (size_t)TL_SUBJECT_SIZE, PREFIX "%s.%s", token, kind);
    for (; *names; names++) {
        tl_name_cast(*names, token);
        swap(token, '.', IN_PLACE_OF_DOT);
        length += snprintf(subject + length, (size_t)(TL_SUBJECT_SIZE - length), ".%s", token);
    }
    return subject;
}

const char *tl_subject_who(char subject[TL_SUBJECT_SIZE], const char *from)
{
    return build(subject, from, "who", (const char *[]){NULL});
}

const char *tl_subject_here(char subject[TL_SUBJECT_SIZE], const char *from, const char *to)
{
    return build(subject, from, "here", (const char *[]){to, NULL});
}

const char *tl_subject_to(char subject[TL_SUBJECT_SIZE], const char *from, const char *to)
{
    return build(subject, from, "to", (const char *[]){to, NULL});
}

const char *tl_subject_output(char subject[TL_SUBJECT_SIZE], const struct tl_address *output)
{
    return build(subject, output->machine, "out", (const char *[]){output->stream, output->node, output->port, NULL});
}

bool tl_subject_sender(const char *subject, char name[TL_NAME_SIZE])
{
    if (strncmp(subject, PREFIX, strlen(PREFIX)) != 0)
        return false;
    subject += strlen(PREFIX);
    size_t length = strcspn(subject, ".");
    if (!length || length >= TL_NAME_SIZE)
        return false;
    char token[TL_NAME_SIZE] = {0};
    memcpy(token, subject, length);
    swap(token, IN_PLACE_OF_DOT, '.');
    tl_name_cast(token, name);
    return strcmp(token, name) == 0;
}

bool tl_is_output_address(const char *text)
{
    struct tl_address address;
    char again[TL_ADDRESS_SIZE];
    return text && tl_address_parse(text, &address, NULL) == 0 && *address.stream && !*address.machine &&
           strcmp(tl_address_format(&address, again), text) == 0;
}

json_t *tl_note_parse(const char *data, size_t size)
{
    json_auto_t *note = size && size <= TL_NOTE_MAX_SIZE ? json_loadb(data, size, 0, NULL) : NULL;
    bool is_note = json_is_integer(json_object_get(note, "version")) && tl_json_get_text(note, "op", NULL);
    return is_note ? json_incref(note) : NULL;
}

json_t *tl_presence_answer(const char *identity, const json_t *outputs, size_t limit)
{
    json_t *listed = json_array();
    size_t size = ANSWER_OVERHEAD, count = json_array_size(outputs);
    for (size_t i = 0; i < count; i++) {
        size += json_string_length(json_array_get(outputs, i)) + strlen("\"\", ");
        if (size <= TL_MIN(limit, TL_NOTE_MAX_SIZE))
            json_array_append(listed, json_array_get(outputs, i));
    }
    json_int_t unlisted = (json_int_t)(count - json_array_size(listed));
    return json_pack("{sisssssoso*}", "version", TL_BRIDGE_VERSION, "op", "here", "identity", identity, "outputs",
                     listed, "unlisted", unlisted ? json_integer(unlisted) : NULL);
}

json_t *tl_presence_read(const char *subject, const char *data, size_t size)
{
    char name[TL_NAME_SIZE];
    json_auto_t *note = tl_note_parse(data, size);
    const char *identity = tl_json_get_text(note, "identity", "");
    if (!note || !tl_subject_sender(subject, name) || strlen(identity) > MAX_IDENTITY)
        return NULL;
    json_t *machine = json_pack("{sssss[]}", "name", name, "identity", identity, "outputs");
    int64_t version = tl_json_get_int(note, "version", 0), unlisted = tl_json_get_int(note, "unlisted", 0);
    if (version != TL_BRIDGE_VERSION) {
        struct tl_error err;
        tl_fail_version(&err, name, version);
        json_object_set_new(machine, "error", json_string(err.message));
        return machine;
    }
    const json_t *outputs = json_object_get(note, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (tl_is_output_address(json_string_value(json_array_get(outputs, i))))
            json_array_append(json_object_get(machine, "outputs"), json_array_get(outputs, i));
    if (unlisted > 0)
        json_object_set_new(machine, "unlisted", json_integer(unlisted));
    return machine;
}

int tl_fail_version(struct tl_error *err, const char *machine, int64_t version)
{
    return tl_fail_as(err, TL_ERR_OTHER_VERSION,
                      "the machine %s speaks version %" PRId64
                      " between machines, and this one version %d: install the "
                      "same Tatolab on both",
                      machine, version, TL_BRIDGE_VERSION);
}
