#include <math.h>

#include "support/test.h"
#include "wire/bag.h"
#include "wire/json.h"

static void assert_shown_as(const struct tl_bag *bag, const char *expected)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    json_auto_t *value = tl_bag_to_json(bag);
    tl_json_add(&out, value);
    assert_string_equal(tl_buffer_text(&out), expected);
}

static void pack_every_type(struct tl_bag *bag)
{
    tl_pack_map(bag, 3);
    tl_pack_text(bag, "list");
    tl_pack_list(bag, 7);
    tl_pack_nil(bag);
    tl_pack_bool(bag, true);
    tl_pack_uint(bag, UINT64_MAX);
    tl_pack_float(bag, NAN);
    tl_pack_bytes(bag, "3#4", 3);
    tl_pack_text(bag, "see 5#6");
    tl_pack_text(bag, "7#42");
    tl_pack_text(bag, "array");
    tl_pack_array(bag, &(struct tl_array){"<i2", 2, {1, 2}, "\xFF\xFF\x02\x01", 4});
    tl_pack_text(bag, "last");
    tl_pack_int(bag, -300);
}

TEST(every_type_is_shown_as_strict_json)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    pack_every_type(&bag);
    assert_shown_as(&bag, "{\"list\":[null,true,18446744073709551615,\"NaN\",{\"$bytes\":3,\"base64\":\"MyM0\"},"
                          "\"see 5#6\",\"7#42\"],\"array\":{\"dtype\":\"int16\",\"shape\":[1,2],\"values\":[-1,258]},"
                          "\"last\":-300}");
}

TEST(keys_are_found_past_nested_values)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    pack_every_type(&bag);
    assert_int_equal(tl_bag_int(&bag, "last", 0), -300);
    assert_int_equal(tl_bag_int(&bag, "las", 5), 5);
    assert_int_equal(tl_bag_int(&bag, "list", 5), 5);
}

TEST(only_a_whole_text_names_a_frame)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    pack_every_type(&bag);
    struct tl_surface_id surface;
    struct tl_cursor cursor = tl_bag_surfaces(&bag);
    assert_true(tl_bag_next_surface(&cursor, &surface));
    assert_true(surface.slot == 7 && surface.code == 42);
    assert_false(tl_bag_next_surface(&cursor, &surface));
}

TEST(integers_read_back_at_every_width)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    for (unsigned bit = 0; bit < 64; bit++) {
        const uint64_t edge = UINT64_C(1) << bit, near[] = {edge - 1, edge, -edge, -edge - 1};
        for (size_t i = 0; i < TL_LENGTH(near); i++) {
            struct tl_value value;
            tl_bag_clear(&bag);
            tl_pack_int(&bag, (int64_t)near[i]);
            tl_pack_uint(&bag, near[i]);
            struct tl_cursor cursor = tl_bag_cursor(&bag);
            assert_true(tl_unpack(&cursor, &value) && value.type == TL_INT && value.integer == (int64_t)near[i]);
            assert_true(tl_unpack(&cursor, &value) && value.big_integer == near[i]);
            assert_int_equal(value.type, near[i] > INT64_MAX ? TL_UINT : TL_INT);
            assert_false(tl_unpack(&cursor, &value));
        }
    }
}

TEST(arrays_show_their_first_values)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    tl_pack_map(&bag, 2);
    tl_pack_text(&bag, "h");
    tl_pack_array(&bag, &(struct tl_array){"<f2", 1, {3}, "\x00\x3E\x00\xFC\x01\x00", 6});
    tl_pack_text(&bag, "f");
    tl_pack_array(&bag, &(struct tl_array){">f4", 0, {0}, "\xC0\x20\x00\x00", 4});
    assert_shown_as(&bag, "{\"h\":{\"dtype\":\"float16\",\"shape\":[3],\"values\":[1.5,\"-Infinity\","
                          "5.9604644775390625e-08]},\"f\":{\"dtype\":\"float32\",\"shape\":[],\"values\":[-2.5]}}");
}

TEST(a_bag_overflows_at_exactly_its_limit)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    TL_AUTO_FREE void *zeros = calloc(1, TL_BAG_MAX_SIZE);
    tl_pack_bytes(&bag, zeros, TL_BAG_MAX_SIZE - 5);
    assert_false(bag.overflowed);
    assert_int_equal(bag.size + TL_BAG_HEADER_SIZE, 16 * TL_MIB);
    tl_pack_nil(&bag);
    assert_true(bag.overflowed);
    tl_bag_clear(&bag);
    assert_false(bag.overflowed);
}

TEST(nesting_is_shown_up_to_its_limit)
{
    for (int depth = TL_BAG_MAX_DEPTH; depth <= TL_BAG_MAX_DEPTH + 1; depth++) {
        TL_AUTO_BAG struct tl_bag bag = {0};
        for (int level = 0; level < depth; level++) {
            tl_pack_map(&bag, 1);
            tl_pack_text(&bag, "k");
        }
        tl_pack_nil(&bag);
        json_auto_t *value = tl_bag_to_json(&bag);
        assert_int_equal(value != NULL, depth == TL_BAG_MAX_DEPTH);
    }
}

// In memory of just its size, so that AddressSanitizer sees a step past its end.
static struct tl_bag exact_copy(const struct tl_bag *bag, size_t size)
{
    unsigned char *data = malloc(size);
    REQUIRE(data);
    return (struct tl_bag){memcpy(data, bag->data, size), size, size};
}

TEST(a_bag_that_was_cut_short_is_damaged)
{
    TL_AUTO_BAG struct tl_bag whole = {0};
    pack_every_type(&whole);
    for (size_t size = 1; size < whole.size; size++) {
        TL_AUTO_BAG struct tl_bag bag = exact_copy(&whole, size);
        struct tl_cursor cursor = tl_bag_cursor(&bag);
        assert_false(tl_unpack_skip(&cursor));
        assert_null(tl_bag_to_json(&bag));
    }
}

TEST(a_bag_with_more_pairs_than_its_count_is_not_shown)
{
    TL_AUTO_BAG struct tl_bag bag = {0};
    tl_pack_map(&bag, 0);
    tl_pack_text(&bag, "k");
    tl_pack_nil(&bag);
    assert_null(tl_bag_to_json(&bag));
}

TEST(a_damaged_bag_is_refused_or_shown_as_valid_json)
{
    TL_AUTO_BAG struct tl_bag whole = {0};
    pack_every_type(&whole);
    for (size_t round = 0; round < whole.size * 256; round++) {
        TL_AUTO_BAG struct tl_bag bag = exact_copy(&whole, whole.size);
        bag.data[round / 256] = (unsigned char)round;
        json_auto_t *value = tl_bag_to_json(&bag);
        TL_AUTO_BUFFER struct tl_buffer out = {0};
        tl_json_add(&out, value);
        json_auto_t *back = json_loads(out.data, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
        assert_int_equal(json_is_object(back), value != NULL);
    }
}

TEST(the_header_is_76_bytes_little_endian)
{
    unsigned char header[TL_BAG_HEADER_SIZE], zeros[58] = {0};
    memset(header, 0xAA, sizeof header);
    tl_bag_header(header, "level", -2, 0x0102);
    assert_memory_equal(header, "\5level", 6);
    assert_memory_equal(header + 6, zeros, sizeof zeros);
    assert_memory_equal(header + 64, "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02\x01\0\0", 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_shown_as_strict_json),
        cmocka_unit_test(keys_are_found_past_nested_values),
        cmocka_unit_test(only_a_whole_text_names_a_frame),
        cmocka_unit_test(integers_read_back_at_every_width),
        cmocka_unit_test(arrays_show_their_first_values),
        cmocka_unit_test(a_bag_overflows_at_exactly_its_limit),
        cmocka_unit_test(nesting_is_shown_up_to_its_limit),
        cmocka_unit_test(a_bag_that_was_cut_short_is_damaged),
        cmocka_unit_test(a_bag_with_more_pairs_than_its_count_is_not_shown),
        cmocka_unit_test(a_damaged_bag_is_refused_or_shown_as_valid_json),
        cmocka_unit_test(the_header_is_76_bytes_little_endian),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
