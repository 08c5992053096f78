// Frames to video bags and back: as dicts, and as bytes with no dict in between.
#include "frame.h"

#include <string.h>

static PyObject *key_surface_id, *key_timestamp, *key_color_info;

int tl_py_make_video_keys(void)
{
    bool made = (key_surface_id = PyUnicode_InternFromString("surface_id")) &&
                (key_timestamp = PyUnicode_InternFromString("timestamp_ns")) &&
                (key_color_info = PyUnicode_InternFromString("color_info"));
    return made ? 0 : -1;
}

static const char *surface_id_in(PyObject *bag, Py_ssize_t *size)
{
    PyObject *id = PyDict_GetItem(bag, key_surface_id);
    if (id && PyUnicode_Check(id))
        return PyUnicode_AsUTF8AndSize(id, size);
    TL_OWNED PyObject *keys = PyDict_Keys(bag);
    if (keys)
        PyErr_Format(PyExc_ValueError, "the bag names no frame: it has no text under 'surface_id'. Its keys: %R", keys);
    return NULL;
}

PyObject *tl_py_frame_from_bag(PyObject *type, PyObject *mapping)
{
    if (!PyDict_Check(mapping) && !PyObject_HasAttrString(mapping, "keys"))
        return tl_py_wrong_type("a video bag", "a mapping", mapping);
    // A copy, since opening a frame may collect garbage, and so run code that changes the original.
    TL_OWNED PyObject *bag = PyDict_CheckExact(mapping)
                                 ? PyDict_Copy(mapping)
                                 : PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, mapping, NULL);
    int64_t timestamp_ns;
    if (!bag || tl_py_timestamp(PyDict_GetItem(bag, key_timestamp), &timestamp_ns) < 0)
        return NULL;
    Py_ssize_t size = 0;
    const char *id = surface_id_in(bag, &size);
    return id ? tl_py_open_frame(type, id, (size_t)size, timestamp_ns, PyDict_GetItem(bag, key_color_info)) : NULL;
}

PyObject *tl_py_frame_to_bag(PyObject *self, PyObject *unused)
{
    (void)unused;
    const struct frame *frame = (struct frame *)self;
    TL_OWNED PyObject *bag = Py_BuildValue("{OssnsnssOL}", key_surface_id, tl_frame_info(frame->handle)->surface_id,
                                           "width", frame->shape[1], "height", frame->shape[0], "format",
                                           tl_format_name(tl_frame_layout(frame->handle)->format), key_timestamp,
                                           (long long)frame->timestamp_ns);
    if (!bag || (frame->color_info && PyDict_SetItem(bag, key_color_info, frame->color_info) < 0))
        return NULL;
    return Py_NewRef(bag);
}

PyObject *tl_py_frame_type_built_by(PyObject *builder)
{
    bool is_ours = PyCFunction_Check(builder) && PyCFunction_GetFunction(builder) == tl_py_frame_from_bag;
    return is_ours ? PyCFunction_GetSelf(builder) : NULL;
}

struct video_bag {
    struct tl_value id, timestamp;
    struct tl_cursor color_info;
};

static bool is_key(const struct tl_value *key, const char *name)
{
    return key->size == strlen(name) && memcmp(key->data, name, strlen(name)) == 0;
}

// False for any bag that is not as a video bag should be.
static bool scan(struct tl_cursor cursor, struct video_bag *video)
{
    struct tl_value map, key;
    if (!tl_unpack(&cursor, &map) || map.type != TL_MAP)
        return false;
    for (size_t i = 0; i < map.count; i++) {
        if (!tl_unpack(&cursor, &key) || key.type != TL_TEXT)
            return false;
        if (is_key(&key, "surface_id")) {
            if (!tl_unpack(&cursor, &video->id) || video->id.type != TL_TEXT)
                return false;
        } else if (is_key(&key, "timestamp_ns")) {
            if (!tl_unpack(&cursor, &video->timestamp) || video->timestamp.type != TL_INT)
                return false;
        } else {
            if (is_key(&key, "color_info"))
                video->color_info = cursor;
            if (!tl_unpack_skip(&cursor))
                return false;
        }
    }
    return video->id.type == TL_TEXT && cursor.at == cursor.end;
}

PyObject *tl_py_unpack_frame(PyObject *type, struct tl_cursor cursor)
{
    struct video_bag video = {.timestamp.integer = TL_NO_TIME};
    if (!scan(cursor, &video)) {
        TL_OWNED PyObject *bag = tl_py_unpack_bag(cursor);
        return bag ? tl_py_frame_from_bag(type, bag) : NULL;
    }
    TL_OWNED PyObject *color_info = NULL;
    if (video.color_info.at && !(color_info = tl_py_unpack_member(video.color_info)))
        return NULL;
    return tl_py_open_frame(type, video.id.data, video.id.size, video.timestamp.integer, color_info);
}

PyObject *tl_py_start_video_bag(struct tl_bag *bag, PyObject *self)
{
    const struct frame *frame = (struct frame *)self;
    tl_pack_map(bag, frame->color_info ? 6 : 5);
    tl_pack_text(bag, "surface_id");
    tl_pack_text(bag, tl_frame_info(frame->handle)->surface_id);
    tl_pack_text(bag, "width");
    tl_pack_int(bag, frame->shape[1]);
    tl_pack_text(bag, "height");
    tl_pack_int(bag, frame->shape[0]);
    tl_pack_text(bag, "format");
    tl_pack_text(bag, tl_format_name(tl_frame_layout(frame->handle)->format));
    tl_pack_text(bag, "timestamp_ns");
    tl_pack_int(bag, frame->timestamp_ns);
    if (frame->color_info)
        tl_pack_text(bag, "color_info");
    return frame->color_info;
}

int64_t tl_py_video_timestamp(PyObject *sent, const struct tl_bag *packed)
{
    if (PyDict_CheckExact(sent)) {
        if (!PyDict_GetItem(sent, key_surface_id))
            return TL_NO_TIME;
    } else if (tl_py_is_frame(sent)) {
        return ((struct frame *)sent)->timestamp_ns;
    }
    struct tl_value id;
    bool is_video = tl_bag_get(packed, "surface_id", &id) && id.type == TL_TEXT;
    return is_video ? tl_bag_int(packed, "timestamp_ns", TL_NO_TIME) : TL_NO_TIME;
}
