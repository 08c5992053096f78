#include <errno.h>

#include <tatolab/error.h>

#include "base/text.h"
#include "support/test.h"

#define BAD "\xEF\xBF\xBD"

TEST(invalid_utf8_is_replaced_byte_by_byte)
{
    const char *cases[][2] = {
        {"é€😀", "é€😀"},
        {"a\x80z", "a" BAD "z"},
        {"\xC0\xAF", BAD BAD},                 // overlong
        {"\xED\xA0\x80", BAD BAD BAD},         // a surrogate
        {"\xF4\x90\x80\x80", BAD BAD BAD BAD}, // past U+10FFFF
        {"z\xE2\x82", "z" BAD BAD},
    };
    for (size_t i = 0; i < TL_LENGTH(cases); i++) {
        TL_AUTO_BUFFER struct tl_buffer out = {0};
        tl_text_add_valid(&out, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(tl_buffer_text(&out), cases[i][1]);
    }
}

TEST(text_is_cut_between_characters)
{
    const char *expected[] = {"", "a", "a", "aé", "aé", "aé", "aé", "aé😀", "aé😀"};
    for (size_t room = 1; room <= TL_LENGTH(expected); room++) {
        char copy[16];
        tl_text_copy(copy, room, "aé😀");
        assert_string_equal(copy, expected[room - 1]);
    }
}

TEST(nothing_that_a_terminal_acts_on_is_printable)
{
    const char text[] = "\x1B[2J\r\0\x7F\xC2\x9B\xE2\x80\xA8\xFF\té\nnext";
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    tl_text_add_printable(&out, text, sizeof text - 1, "\n  ");
    assert_string_equal(tl_buffer_text(&out), "\\x1b[2J\\x0d\\x00\\x7f\\u009b\\u2028\\xff\té\n  next");
}

TEST(a_buffer_grows_and_stays_terminated)
{
    TL_AUTO_BUFFER struct tl_buffer buffer = {0};
    assert_string_equal(tl_buffer_text(&buffer), "");
    for (int i = 0; i < 1000; i++)
        tl_buffer_printf(&buffer, "%04d", i);
    tl_buffer_consume(&buffer, 3992);
    assert_string_equal(tl_buffer_text(&buffer), "09980999");
    tl_buffer_clear(&buffer);
    assert_string_equal(tl_buffer_text(&buffer), "");
}

TEST(an_error_may_quote_itself)
{
    struct tl_error err;
    errno = ENOENT;
    assert_int_equal(tl_fail_errno(&err, "cannot read %s", "x"), -1);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(tl_fail(&err, "cannot load: %s", err.message), -1);
    assert_string_equal(err.message, "cannot load: cannot read x: No such file or directory");
    assert_int_equal(tl_fail(NULL, "unheard"), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invalid_utf8_is_replaced_byte_by_byte),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(nothing_that_a_terminal_acts_on_is_printable),
        cmocka_unit_test(a_buffer_grows_and_stays_terminated),
        cmocka_unit_test(an_error_may_quote_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
