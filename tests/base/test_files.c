// Log files and kept streams.
#include <stdio.h>

#include "base/fd.h"
#include "support/test.h"
#include "wire/json.h"
#include "wire/kept.h"
#include "wire/log_files.h"
#include "wire/log_record.h"

#define ID "Rabcdefghijklmnopqrstuvwx"
#define RECIPE "\"recipe\":{\"project\":\"/p\",\"file\":\"f\",\"launcher\":\"l\",\"settings\":[],\"environment\":[]}"

TEST(a_log_files_name_is_read_from_its_end)
{
    struct tl_log_file file;
    assert_true(tl_log_file_parse(ID "-cam-2.1-1791727378117.12.jsonl", &file));
    assert_string_equal(file.stream, "cam-2.1");
    assert_string_equal(file.log, ID "-cam-2.1-1791727378117");
    assert_int_equal(file.loaded_ms, 1791727378117);
    assert_int_equal(file.part, 12);
    assert_true(tl_log_file_parse(ID "-a.1-5.jsonl", &file));
    assert_int_equal(file.part, TL_LOG_LAST_PART);

    const char *others[] = {"",
                            "R.jsonl",
                            ID "-.jsonl",
                            ID "-5.jsonl",
                            ID "--5.jsonl",
                            ID "-a-.jsonl",
                            ID "-a-5.x.jsonl",
                            ID "-a-5.1.2.jsonl",
                            ID "-a-5.jsonl~",
                            ID "-a-99999999999999999999.jsonl"};
    for (size_t i = 0; i < TL_LENGTH(others); i++)
        assert_false(tl_log_file_parse(others[i], &file));
}

TEST(log_files_are_listed_oldest_first)
{
    const char *names[] = {ID "-a-9.jsonl", ID "-a-10.2.jsonl", ID "-a-10.10.jsonl", ID "-a-10.jsonl",
                           ID "-a-b-11.jsonl"};
    write_file(*state, "notes.txt", "");
    for (size_t i = 0; i < TL_LENGTH(names); i++)
        write_file(*state, names[i], "{}\n");
    TL_AUTO_LOG_FILES struct tl_log_files all = {0};
    TL_AUTO_LOG_FILES struct tl_log_files some = {0};
    assert_int_equal(tl_log_files_list(*state, NULL, &all, NULL), 0);
    assert_int_equal(all.count, TL_LENGTH(names));
    for (size_t i = 0; i < TL_LENGTH(names); i++) {
        assert_string_equal(all.items[i].file, names[i]);
        assert_int_equal(all.items[i].size, 3);
    }
    assert_int_equal(tl_log_files_list(*state, "a", &some, NULL), 0);
    assert_int_equal(some.count, 4);
}

TEST(a_record_is_one_line_that_reads_back)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    json_auto_t *attrs = json_pack("{sf}", "mean", 7.5);
    struct tl_log_record record = {.wall_ns = 1791727378117000001,
                                   .runtime_id = "R",
                                   .stream = "porch",
                                   .from_python = true,
                                   .level = tl_level_from_name("warn"),
                                   .message = "a\nb",
                                   .message_size = 3,
                                   .node = "meter",
                                   .channel = "fd2",
                                   .attrs = attrs};
    tl_log_record_add(&line, &record);
    assert_string_equal(line.data,
                        "{\"schema_version\":1,\"host_ts\":1791727378117000001,\"runtime_id\":\"R\","
                        "\"stream\":\"porch\",\"source\":\"python\",\"level\":\"warn\",\"message\":\"a\\nb\","
                        "\"target\":null,\"processor_id\":null,\"node\":\"meter\",\"intercepted\":true,"
                        "\"channel\":\"fd2\",\"attrs\":{\"mean\":7.5}}\n");
    json_auto_t *back = tl_log_record_parse(line.data, line.size);
    assert_int_equal(tl_json_get_int(back, "host_ts", 0), record.wall_ns);
    assert_null(tl_log_record_parse(line.data, line.size - 2));
    assert_null(tl_log_record_parse("[]", 2));
}

TEST(a_record_with_a_huge_number_is_not_lost)
{
    const char line[] = "{\"host_ts\":5,\"message\":\"m\",\"attrs\":{\"n\":18446744073709551615}}";
    json_auto_t *record = tl_log_record_parse(line, sizeof line - 1);
    assert_string_equal(tl_json_get_text(record, "message", ""), "m");
    assert_int_equal(tl_json_get_int(record, "host_ts", 0), 5);
}

TEST(kept_streams_are_listed_in_order_and_damaged_ones_say_why)
{
    char folder[PATH_MAX];
    setenv("XDG_STATE_HOME", *state, true);
    snprintf(folder, sizeof folder, "%s/tatolab/kept", (char *)*state);
    assert_int_equal(tl_make_folders(folder, 0700, NULL), 0);
    write_file(folder, "second.json", "{\"version\":1,\"kept_ms\":2," RECIPE "}");
    write_file(folder, "first.json", "{\"version\":1,\"kept_ms\":1," RECIPE "}");
    write_file(folder, "first.json.draft", "{");
    write_file(folder, "torn.json", "{\"environment\":[\"TOKEN=hush");

    json_auto_t *list = tl_kept_list(NULL);
    assert_int_equal(json_array_size(list), 3);
    assert_string_equal(tl_json_get_text(json_array_get(list, 0), "name", ""), "first");
    assert_string_equal(tl_kept_project(json_array_get(list, 1)), "/p");
    const char *damage = tl_json_get_text(json_array_get(list, 2), "damage", "");
    assert_contains(damage, "torn.json: it is damaged");
    assert_null(strstr(damage, "hush"));

    const char *cases[][2] = {
        {"{\"version\":2}", "newer Tatolab"}, {"[]", "no format version"}, {"{\"version\":1}", "recipe"}};
    for (size_t i = 0; i < TL_LENGTH(cases); i++) {
        json_auto_t *kept = tl_kept_parse("s", cases[i][0], strlen(cases[i][0]));
        assert_contains(tl_json_get_text(kept, "damage", ""), cases[i][1]);
    }
}

TEST(a_file_is_replaced_whole_and_read_up_to_a_limit)
{
    char path[PATH_MAX];
    struct tl_error err;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    snprintf(path, sizeof path, "%s/file", (char *)*state);
    write_file(*state, "file", "the old and longer text");
    assert_int_equal(tl_replace_file(path, "new", 3, &err), 0);
    assert_int_equal(tl_read_file(path, &text, 3, &err), 0);
    assert_string_equal(tl_buffer_text(&text), "new");
    assert_int_equal(tl_read_file(path, &text, 2, &err), -1);
    assert_contains(err.message, "too large");
    assert_int_equal(tl_make_folders(path, 0700, &err), -1);
    assert_contains(err.message, "Not a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_files_name_is_read_from_its_end),
        IN_FOLDER(log_files_are_listed_oldest_first),
        cmocka_unit_test(a_record_is_one_line_that_reads_back),
        cmocka_unit_test(a_record_with_a_huge_number_is_not_lost),
        IN_FOLDER(kept_streams_are_listed_in_order_and_damaged_ones_say_why),
        IN_FOLDER(a_file_is_replaced_whole_and_read_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
