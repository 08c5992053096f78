// What built programs rely on. If one of these has to change, so does TL_API_VERSION.
#include <tatolab/tatolab.h>

#define KEEPS(type, size, field, offset)                                                                               \
    _Static_assert(sizeof(type) == (size) && offsetof(type, field) == (offset), #type)

_Static_assert(TL_API_VERSION == 1, "write down the new layout");
KEEPS(struct tl_array, 568, size, 560);
KEEPS(struct tl_bag, 48, follows_drop, 25);
KEEPS(struct tl_config_field, 56, max, 48);
KEEPS(struct tl_cursor, 16, end, 8);
KEEPS(struct tl_dial, 16, type, 8);
KEEPS(struct tl_error, 2056, trace, 2048);
KEEPS(struct tl_frame_info, 48, timestamp_ns, 40);
KEEPS(struct tl_image, 72, strides, 48);
KEEPS(struct tl_layout, 20, is_chroma_centered, 17);
KEEPS(struct tl_log_entry, 40, attrs, 32);
KEEPS(struct tl_node_class, 112, teardown, 104);
KEEPS(struct tl_placement, 32, target, 16);
KEEPS(struct tl_port, 24, capacity, 20);
KEEPS(struct tl_tensor, 20, is_float, 17);
KEEPS(struct tl_value, 24, data, 16);
KEEPS(union tl_dial_value, 16, integer, 0);
_Static_assert(TL_EXTENSION == 9 && TL_MANUAL == 3 && TL_LOSSLESS == 2 && TL_CONFIG_BOOL == 3 && TL_ERROR == 4 &&
                   TL_WRITE_FULL == 2 && TL_DIAL_VEC4 == 3 && TL_FORMAT_BYTES == 8 && TL_MATRIX_BT2020 == 2 &&
                   TL_FIT_CROP == 2,
               "new enumerators go last");
