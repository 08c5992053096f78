#include <math.h>

#include "support/test.h"
#include "wire/json.h"

static void assert_written(json_t *value, const char *expected)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    tl_json_add(&out, value);
    json_decref(value);
    assert_string_equal(tl_buffer_text(&out), expected);
}

TEST(numbers_are_short_and_strict)
{
    assert_written(json_pack("[oooo]", tl_json_real(0.1), tl_json_real(20), tl_json_real(-0.0), tl_json_real(1e300)),
                   "[0.1,20.0,-0.0,1e+300]");
    assert_written(json_pack("[ooo]", tl_json_real(NAN), tl_json_real(INFINITY), tl_json_real(-INFINITY)),
                   "[\"NaN\",\"Infinity\",\"-Infinity\"]");
    assert_written(json_pack("[oI]", tl_json_unsigned(UINT64_MAX), (json_int_t)INT64_MIN),
                   "[18446744073709551615,-9223372036854775808]");
}

TEST(every_finite_number_reads_back)
{
    for (uint64_t round = 0; round < 5000; round++) {
        double number = 0;
        memcpy(&number, &(uint64_t){noise(round)}, sizeof number);
        if (!isfinite(number))
            continue;
        TL_AUTO_BUFFER struct tl_buffer out = {0};
        json_auto_t *value = tl_json_real(number);
        tl_json_add(&out, value);
        json_auto_t *back = json_loads(out.data, JSON_DECODE_ANY, NULL);
        assert_true(json_equal(value, back));
    }
}

TEST(text_is_escaped_for_parsers_and_terminals)
{
    const char text[] = "\"\\\n\x1B\0\x7F\xC2\x9B\xE2\x80\xA8é";
    assert_written(tl_json_text_n(text, sizeof text - 1), "\"\\\"\\\\\\n\\u001b\\u0000\\u007f\\u009b\\u2028é\"");
    // The byte that marks a big number inside the library is no way to write raw JSON.
    assert_written(tl_json_text("\xFF}"), "\"\\ufffd}\"");
}

TEST(any_bytes_become_valid_json)
{
    for (uint64_t round = 0; round < 5000; round++) {
        uint64_t bytes[] = {noise(round), noise(~round)};
        TL_AUTO_BUFFER struct tl_buffer out = {0};
        tl_json_add_text(&out, (const char *)bytes, sizeof bytes);
        json_auto_t *back = json_loadb(out.data, out.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        json_auto_t *value = tl_json_text_n((const char *)bytes, sizeof bytes);
        assert_true(json_equal(value, back));
    }
}

TEST(indented_output_keeps_the_order_of_keys)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    json_auto_t *value = json_pack("{s[bn]s{}s[]}", "z", 1, "a", "m");
    tl_json_add_indented(&out, value);
    assert_string_equal(out.data, "{\n  \"z\": [\n    true,\n    null\n  ],\n  \"a\": {},\n  \"m\": []\n}");
}

TEST(base64_is_padded)
{
    const char *expected[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9v/w=="};
    for (size_t size = 0; size < TL_LENGTH(expected); size++) {
        TL_AUTO_BUFFER struct tl_buffer out = {0};
        tl_base64_add(&out, "foo\xFF", size);
        assert_string_equal(tl_buffer_text(&out), expected[size]);
    }
}

TEST(escaped_bytes_read_back)
{
    json_auto_t *value = tl_json_escape_bytes("A=%41 \xFFé%");
    assert_string_equal(json_string_value(value), "A=%2541 %FF%C3%A9%25");
    TL_AUTO_FREE char *back = tl_json_unescape_bytes(value);
    assert_string_equal(back, "A=%41 \xFFé%");
    assert_null(tl_json_unescape_bytes(json_null()));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_short_and_strict),
        cmocka_unit_test(every_finite_number_reads_back),
        cmocka_unit_test(text_is_escaped_for_parsers_and_terminals),
        cmocka_unit_test(any_bytes_become_valid_json),
        cmocka_unit_test(indented_output_keeps_the_order_of_keys),
        cmocka_unit_test(base64_is_padded),
        cmocka_unit_test(escaped_bytes_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
