#include "base/address.h"
#include "base/text.h"
#include "support/test.h"

TEST(names_are_cast)
{
    const char *cases[][2] = {
        {"MotionDetector", "motiondetector"},
        {"a_b-c.d~9", "a_b-c.d~9"},
        {"Front  Door / 2", "front-door-2"},
        {"Café Ångström", "cafe-angstrom"},
        {"Cafe\xCC\x81s", "cafes"},
        {"Łódź Việt", "lodz-viet"},
        {"cam 日本 1", "cam-日本-1"},
        {"Детектор 2", "Детектор-2"},
        {"玄関カメラ", "玄関カメラ"},
        {"и\xCC\x86 दरवाज़ा", "и\xCC\x86-दरवाज़ा"},
        {"🔔 Größe\xE2\x80\xAE「1」", "große-1-"},
        {"あああああああああああああああああああああ", "あああああああああああああああああああああ"},
        {"a\xFF\x1B\nb", "a-b"},
        {"", ""},
    };
    for (size_t i = 0; i < TL_LENGTH(cases); i++) {
        char name[TL_NAME_SIZE], again[TL_NAME_SIZE];
        tl_name_cast(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
        tl_name_cast(name, again);
        assert_string_equal(again, name);
    }
}

TEST(long_names_in_other_scripts_stay_apart)
{
    char first[TL_NAME_SIZE], second[TL_NAME_SIZE], again[TL_NAME_SIZE];
    tl_name_cast("детектор движения у входной двери склада 1", first);
    tl_name_cast("детектор движения у входной двери склада 2", second);
    assert_string_not_equal(first, second);
    assert_ptr_equal(strstr(first, "детектор-движения-у-входной-дв~"), first);
    tl_name_cast("детектор-движения-у-входной-двери-склада-1", again);
    assert_string_equal(again, first);
    tl_name_cast(first, again);
    assert_string_equal(again, first);
}

TEST(any_bytes_make_a_name_that_fits)
{
    for (uint64_t round = 0; round < 1000; round++) {
        char text[200] = {0}, name[TL_NAME_SIZE];
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)(1 + noise(round * sizeof text + i) % 255);
        tl_name_cast(text, name);
        assert_in_range(strlen(name), 1, 63);
        for (const char *at = name, *end = name + strlen(name); at < end;) {
            uint32_t code = tl_utf8_next(&at, end);
            assert_true(code < 0x80 ? strchr("abcdefghijklmnopqrstuvwxyz0123456789_-.~", (int)code) != NULL
                                    : !tl_is_control(code) && code != TL_REPLACEMENT_CHARACTER);
        }
    }
}

TEST(a_former_spelling_is_known)
{
    const char *same[][2] = {
        {"детектор-2", "-2"}, {"cam-日本-1", "cam-1"}, {"große", "gro-e"}, {"door", "-door"}, {"aя", "a-"}};
    const char *other[][2] = {{"a-b", "a-b"}, {"a-b", "a--b"}, {"детектор-2", "-3"}, {"aя", "a"},
                              {"a", ""},      {"aяb", "aюb"},  {"яa", "a"}};
    for (size_t i = 0; i < TL_LENGTH(same); i++)
        assert_true(tl_name_was(same[i][0], same[i][1]));
    for (size_t i = 0; i < TL_LENGTH(other); i++)
        assert_false(tl_name_was(other[i][0], other[i][1]));
}

TEST(addresses_have_two_to_four_parts)
{
    struct tl_address address;
    struct tl_error err;
    char text[TL_ADDRESS_SIZE];
    const char *good[][2] = {{"Meter/Level", "meter/level"}, {"a b/c/d", "a-b/c/d"}, {"m/s/n/p", "m/s/n/p"}};
    for (size_t i = 0; i < TL_LENGTH(good); i++) {
        assert_int_equal(tl_address_parse(good[i][0], &address, &err), 0);
        assert_string_equal(tl_address_format(&address, text), good[i][1]);
    }
    assert_string_equal(address.machine, "m");
    assert_string_equal(address.stream, "s");
    assert_string_equal(address.node, "n");
    assert_string_equal(address.port, "p");

    const char *bad[] = {"", "level", "/", "a/", "/b", "a//c", "/a/b", "a/b/c/d/e"};
    for (size_t i = 0; i < TL_LENGTH(bad); i++) {
        assert_int_equal(tl_address_parse(bad[i], &address, &err), -1);
        assert_contains(err.message, "is not an address");
    }
}

TEST(surface_ids_read_back)
{
    const char *good[] = {"7#42", "0#0", "4294967295#18446744073709551615"};
    struct tl_surface_id surface;
    for (size_t i = 0; i < TL_LENGTH(good); i++) {
        char text[TL_SURFACE_ID_SIZE];
        assert_true(tl_surface_id_parse(good[i], strlen(good[i]), &surface));
        tl_surface_id_format(surface, text);
        assert_string_equal(text, good[i]);
    }
    // Too large a number must not wrap round to a frame that exists.
    assert_true(tl_surface_id_parse("7#18446744073709551617", 22, &surface));
    assert_int_equal(surface.slot, UINT32_MAX);

    const char *bad[] = {"", "#", "7#", "#42", "7", "7#4#2", " 7#42", "7#42 ", "-7#42", "#ff0000"};
    for (size_t i = 0; i < TL_LENGTH(bad); i++)
        assert_false(tl_surface_id_parse(bad[i], strlen(bad[i]), &surface));
}

TEST(ids_differ_and_have_the_promised_form)
{
    char one[TL_ID_SIZE], other[TL_ID_SIZE];
    tl_make_id(one, 'R');
    tl_make_id(other, 'R');
    assert_string_not_equal(one, other);
    assert_int_equal(one[0], 'R');
    assert_int_equal(strlen(one), 25);
    assert_int_equal(strspn(one + 1, "abcdefghijklmnopqrstuvwxyz0123456789"), 24);
}

TEST(choices_are_offered_nearest_first)
{
    struct tl_choices choices = {.typed = "levl"};
    assert_string_equal(tl_choices_text(&choices), "none");
    tl_choices_add(&choices, "video");
    for (int i = 0; i < 20; i++)
        tl_choices_add(&choices, "xxxxxxxx");
    tl_choices_add(&choices, "level");
    assert_memory_equal(tl_choices_text(&choices), "level, video, xxxxxxxx, ", 24);
    assert_contains(choices.text, " and 10 more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_cast),
        cmocka_unit_test(any_bytes_make_a_name_that_fits),
        cmocka_unit_test(a_former_spelling_is_known),
        cmocka_unit_test(addresses_have_two_to_four_parts),
        cmocka_unit_test(long_names_in_other_scripts_stay_apart),
        cmocka_unit_test(surface_ids_read_back),
        cmocka_unit_test(ids_differ_and_have_the_promised_form),
        cmocka_unit_test(choices_are_offered_nearest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
