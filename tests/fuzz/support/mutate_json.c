// Changes one value of a JSON input. Changing bytes would mostly test Jansson, which turns nearly all of that away.
#include "fuzz.h"
#include "wire/json.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

// A member of an object or an item of a list.
struct place {
    json_t *parent, *value;
    const char *key;
    size_t index;
};

static size_t roll(unsigned *seed, size_t sides)
{
    return (size_t)rand_r(seed) % sides;
}

static void choose(struct place here, struct place *chosen, size_t *seen, unsigned *seed)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (here.parent && roll(seed, ++*seen) == 0)
        *chosen = here;
    json_object_foreach(here.value, key, member)
        choose((struct place){here.value, member, key}, chosen, seen, seed);
    for (size_t i = 0; i < json_array_size(here.value); i++)
        choose((struct place){here.value, json_array_get(here.value, i), NULL, i}, chosen, seen, seed);
}

static struct place any_place(json_t *root, unsigned *seed)
{
    struct place chosen = {0};
    choose((struct place){.value = root}, &chosen, &(size_t){0}, seed);
    return chosen;
}

static json_t *mutate_text(const char *text, size_t size)
{
    uint8_t bytes[512] = {0};
    size = TL_MIN(size, sizeof bytes);
    memcpy(bytes, text, size);
    return tl_json_text_n((const char *)bytes, LLVMFuzzerMutate(bytes, size, sizeof bytes));
}

static json_t *mutate_value(const json_t *value, unsigned *seed)
{
    static const char *const odd[] = {
        "null", "true", "0",    "1",     "-1",  "65536", "65537",       "9223372036854775807",
        "{}",   "[]",   "\"\"", "1e308", "0.5", "-0.0",  "\"\\u0000\"", "-9223372036854775808"};
    json_int_t number = json_integer_value(value);
    if (json_is_string(value) && roll(seed, 4))
        return mutate_text(json_string_value(value), json_string_length(value));
    if (json_is_integer(value) && roll(seed, 2)) {
        LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number);
        return json_integer(number);
    }
    const char *text = odd[roll(seed, TL_LENGTH(odd))];
    return parse_json(text, strlen(text));
}

static void mutate_place(struct place at, struct place other, unsigned *seed)
{
    size_t how = roll(seed, 6);
    if (how == 0) {
        at.key ? json_object_del(at.parent, at.key) : json_array_remove(at.parent, at.index);
    } else if (how == 1 && !at.key) {
        json_array_append_new(at.parent, json_deep_copy(at.value));
    } else if (how == 1) {
        json_auto_t *key = other.key ? json_string(other.key) : mutate_text(at.key, strlen(at.key));
        json_object_set_new(at.parent, json_string_value(key), json_deep_copy(other.value));
    } else {
        json_t *value = how == 2 ? json_deep_copy(other.value) : mutate_value(at.value, seed);
        at.key ? json_object_set_new(at.parent, at.key, value) : json_array_set_new(at.parent, at.index, value);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    json_auto_t *root = parse_json(data, size);
    struct place at = any_place(root, &seed);
    if (!at.parent || roll(&seed, 8) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    mutate_place(at, any_place(root, &seed), &seed);
    size_t written = json_dumpb(root, (char *)data, max_size, JSON_COMPACT);
    return TL_MIN(written, max_size);
}
