// What a node needs to send the bags of a recording. They come from a file, so nothing in them is trusted.
#include "native.h"

#include <string.h>

struct walk {
    struct tl_cursor cursor;
    const unsigned char *start;
    PyObject *places; // a list, or NULL when the bag is only being checked
};

// Where the built-ins' bags hold a time: under `key`, in a map that also has `beside`.
static const struct {
    const char *key, *beside;
} times[] = {
    {"timestamp_ns", "surface_id"},
    {"timestamp_ns", "bitstream"},
    {"decode_timestamp_ns", "bitstream"},
    {"first_sample_timestamp_ns", "samples"},
};
#define TIME_COUNT (sizeof times / sizeof *times)

static int damaged(const char *why)
{
    PyErr_Format(PyExc_ValueError, "%s", why);
    return -1;
}

// Takes `value`, which the bytes from `from` up to the cursor hold.
static int note_place(struct walk *walk, const unsigned char *from, PyObject *value)
{
    TL_OWNED PyObject *place = Py_BuildValue("(nnN)", from - walk->start, walk->cursor.at - walk->start, value);
    return place ? PyList_Append(walk->places, place) : -1;
}

// `tried` has a bit for each row of `times`, so that a map full of repeated keys is not searched for every one.
static bool is_time(struct tl_cursor map, const struct tl_value *key, unsigned *tried)
{
    for (size_t i = 0; i < TIME_COUNT; i++) {
        if (key->size != strlen(times[i].key) || memcmp(key->data, times[i].key, key->size) != 0 || *tried & 1u << i)
            continue;
        *tried |= 1u << i;
        if (tl_unpack_find(&map, times[i].beside))
            return true;
    }
    return false;
}

static int walk_value(struct walk *walk, unsigned depth, struct tl_value *value);

static int walk_pairs(struct walk *walk, struct tl_cursor map, size_t count, unsigned depth)
{
    unsigned tried = 0;
    for (size_t i = 0; i < count; i++) {
        struct tl_value key, value;
        if (walk_value(walk, depth, &key) < 0)
            return -1;
        if (key.type != TL_TEXT)
            return damaged("one of its keys is not text");
        const unsigned char *from = walk->cursor.at;
        if (walk_value(walk, depth, &value) < 0)
            return -1;
        if (walk->places && value.type == TL_INT && is_time(map, &key, &tried) &&
            note_place(walk, from, PyLong_FromLongLong(value.integer)) < 0)
            return -1;
    }
    return 0;
}

// `depth` counts the containers around the value.
static int walk_value(struct walk *walk, unsigned depth, struct tl_value *value)
{
    struct tl_cursor before = walk->cursor;
    if (!tl_unpack(&walk->cursor, value))
        return damaged("it is cut short, or is not msgpack");
    if (value->type == TL_TEXT && walk->places && value->size < TL_SURFACE_ID_SIZE &&
        memchr(value->data, '#', value->size))
        return note_place(walk, before.at, PyUnicode_DecodeLatin1(value->data, (Py_ssize_t)value->size, NULL));
    if (value->type != TL_LIST && value->type != TL_MAP)
        return 0;
    if (depth >= TL_BAG_MAX_DEPTH)
        return damaged("it nests too deep");
    if (value->type == TL_MAP)
        return walk_pairs(walk, before, value->count, depth + 1);
    struct tl_value item;
    for (size_t i = 0; i < value->count; i++)
        if (walk_value(walk, depth + 1, &item) < 0)
            return -1;
    return 0;
}

static int walk_bag(PyObject *packed, struct tl_bag *bag, PyObject *places)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(packed, &data, &size) < 0)
        return -1;
    // Before the walk, whose list of places may take 70 times the bag's memory.
    if ((size_t)size > TL_BAG_MAX_SIZE)
        return damaged("it is over 16 MiB");
    *bag = (struct tl_bag){.data = (unsigned char *)data, .size = (size_t)size};
    struct walk walk = {tl_bag_cursor(bag), bag->data, places};
    struct tl_value map;
    if (walk_value(&walk, 0, &map) < 0)
        return -1;
    if (map.type != TL_MAP)
        return damaged("it is not a map");
    return walk.cursor.at == walk.cursor.end ? 0 : damaged("bytes follow its map");
}

int tl_py_view_packed(PyObject *packed, struct tl_bag *bag)
{
    return walk_bag(packed, bag, NULL);
}

static PyObject *ids_and_times(PyObject *module, PyObject *packed)
{
    (void)module;
    struct tl_bag bag;
    TL_OWNED PyObject *places = PyList_New(0);
    return places && walk_bag(packed, &bag, places) == 0 ? Py_NewRef(places) : NULL;
}

static PyObject *call_at(PyObject *module, PyObject *time)
{
    (void)module;
    int64_t time_ns;
    struct tl_context *ctx = tl_py_context();
    if (!ctx || tl_py_timestamp(time, &time_ns) < 0)
        return NULL;
    tl_call_at(ctx, time_ns);
    return Py_NewRef(Py_None);
}

static PyObject *stream_began_ns(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    struct tl_context *ctx = tl_py_context();
    return ctx ? PyLong_FromLongLong(tl_stream_began_ns(ctx)) : NULL;
}

PyMethodDef tl_py_playback_functions[] = {
    {"ids_and_times", ids_and_times, METH_O, NULL},
    {"call_at", call_at, METH_O, NULL},
    {"stream_began_ns", stream_began_ns, METH_NOARGS, NULL},
    {0},
};
