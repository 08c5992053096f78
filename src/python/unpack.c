// A bag's bytes to Python objects. Another process wrote them, so nothing in them is trusted.
#include "native.h"

#include <string.h>

#define KEY_SLOTS 512
#define KEY_MAX_SIZE 39

// A stream repeats the same few keys, and a str that is reused needs no allocation, decoding or hashing.
static struct cached_key {
    PyObject *text;
    unsigned char size;
    char bytes[KEY_MAX_SIZE];
} keys[KEY_SLOTS];

static PyObject *unpack_value(struct tl_cursor *cursor, unsigned depth);

static PyObject *damaged(const char *why)
{
    return PyErr_Format(PyExc_ValueError, "cannot read the bag: %s", why);
}

static PyObject *decode_text(const struct tl_value *value)
{
    return PyUnicode_DecodeUTF8(value->data, (Py_ssize_t)value->size, "replace");
}

static struct cached_key *slot_for(const struct tl_value *key)
{
    uint32_t hash = 2166136261u; // FNV-1a
    for (size_t i = 0; i < key->size; i++)
        hash = (hash ^ (unsigned char)key->data[i]) * 16777619u;
    return &keys[hash % KEY_SLOTS];
}

static PyObject *unpack_key(struct tl_cursor *cursor)
{
    struct tl_value key;
    if (!tl_unpack(cursor, &key))
        return damaged("it is cut short or damaged");
    if (key.type != TL_TEXT)
        return damaged("one of its keys is not text");
    if (key.size > KEY_MAX_SIZE)
        return decode_text(&key);

    struct cached_key *slot = slot_for(&key);
    if (slot->text && slot->size == key.size && memcmp(slot->bytes, key.data, key.size) == 0)
        return Py_NewRef(slot->text);

    PyObject *text = decode_text(&key);
    if (!text)
        return NULL;
    Py_XDECREF(slot->text);
    slot->text = Py_NewRef(text);
    slot->size = (unsigned char)key.size;
    memcpy(slot->bytes, key.data, key.size);
    return text;
}

static PyObject *unpack_map(struct tl_cursor *cursor, size_t count, unsigned depth)
{
    TL_OWNED PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < count; i++) {
        TL_OWNED PyObject *key = unpack_key(cursor);
        TL_OWNED PyObject *value = key ? unpack_value(cursor, depth) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) < 0)
            return NULL;
    }
    return Py_XNewRef(dict);
}

// The list grows as it goes: nested lists that each claim a huge count must not reserve that much.
static PyObject *unpack_list(struct tl_cursor *cursor, size_t count, unsigned depth)
{
    TL_OWNED PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        TL_OWNED PyObject *item = unpack_value(cursor, depth);
        if (!item || PyList_Append(list, item) < 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

// Kept out of line, so that the array's description is not on the stack once for each level of nesting.
__attribute__((noinline)) static PyObject *unpack_extension(const struct tl_value *value)
{
    struct tl_array array;
    struct tl_array_preface preface;
    if (!tl_value_prefaced_array(value, &preface, &array))
        return damaged("it holds a msgpack extension that is not an array");
    return tl_py_unpack_array(&preface, &array);
}

// `depth` counts the containers around the value.
static PyObject *unpack_value(struct tl_cursor *cursor, unsigned depth)
{
    struct tl_value value;
    if (!tl_unpack(cursor, &value))
        return damaged("it is cut short or damaged");

    switch (value.type) {
    case TL_NIL:
        return Py_NewRef(Py_None);
    case TL_BOOL:
        return Py_NewRef(value.boolean ? Py_True : Py_False);
    case TL_INT:
        return PyLong_FromLongLong(value.integer);
    case TL_UINT:
        return PyLong_FromUnsignedLongLong(value.big_integer);
    case TL_FLOAT:
        return PyFloat_FromDouble(value.real);
    case TL_TEXT:
        return decode_text(&value);
    case TL_BYTES:
        return PyBytes_FromStringAndSize(value.data, (Py_ssize_t)value.size);
    case TL_EXTENSION:
        return unpack_extension(&value);
    case TL_LIST:
    case TL_MAP:
        break;
    }
    if (depth >= TL_BAG_MAX_DEPTH)
        return damaged("it nests too deep");
    if (value.type == TL_MAP)
        return unpack_map(cursor, value.count, depth + 1);
    return unpack_list(cursor, value.count, depth + 1);
}

PyObject *tl_py_unpack_bag(struct tl_cursor cursor)
{
    TL_OWNED PyObject *bag = unpack_value(&cursor, 0);
    if (!bag)
        return NULL;
    if (!PyDict_CheckExact(bag))
        return damaged("it is not a map");
    if (cursor.at != cursor.end)
        return damaged("bytes follow its map");
    return Py_NewRef(bag);
}

PyObject *tl_py_unpack_member(struct tl_cursor cursor)
{
    return unpack_value(&cursor, 1);
}
