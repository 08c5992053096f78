// Subjects, packets and net bags: what crosses between machines.
#include <string.h>

#include "base/bag.h"
#include "bridge/net_bag.h"
#include "bridge/packet.h"
#include "bridge/presence.h"
#include "support/test.h"
#include "wire/json.h"

#define FIRST (UINT64_MAX - 1)
#define RING 7

static const unsigned char letters[] = "abcdef";

// Through its bytes. A `size` of 0 makes it a mark.
static struct tl_assembled take(struct tl_assembly *assembly, uint64_t ring, uint64_t bag, uint32_t offset, size_t size)
{
    static unsigned char bytes[TL_PACKET_HEADER_SIZE + 6];
    struct tl_packet packet = {.is_mark = !size, .ring = ring, .sequence = FIRST + bag, .total = 6, .offset = offset};
    tl_packet_write_header(&packet, bytes);
    memcpy(bytes + TL_PACKET_HEADER_SIZE, letters + offset, size);
    assert_true(tl_packet_parse(bytes, TL_PACKET_HEADER_SIZE + size, &packet));
    return tl_assembly_take(assembly, &packet);
}

TEST(whichever_parts_go_missing_each_bag_is_whole_or_counted)
{
    for (unsigned missing = 0; missing < 1u << 12; missing++) {
        struct tl_assembly assembly = {0};
        uint64_t accounted = take(&assembly, RING, 0, 0, 0).lost;
        for (unsigned part = 0; part < 12; part++) {
            if (missing >> part & 1)
                continue;
            struct tl_assembled result = take(&assembly, RING, part / 3, part % 3 * 2, 2);
            accounted += result.lost;
            assert_int_equal(result.data != NULL, part % 3 == 2 && !(missing >> (part - 2) & 7));
            if (!result.data)
                continue;
            assert_int_equal(accounted++, part / 3);
            assert_int_equal(result.size, 6);
            assert_memory_equal(result.data, letters, 6);
        }
        assert_int_equal(accounted + take(&assembly, RING, 4, 0, 0).lost, 4);
        assert_int_equal(tl_assembly_abandon(&assembly), 0);
    }
}

TEST(a_repeat_is_passed_over_and_a_new_ring_starts_a_new_count)
{
    struct tl_assembly assembly = {0};
    assert_int_equal(take(&assembly, RING, 5, 4, 2).lost, 0);
    assert_non_null(take(&assembly, RING, 6, 0, 6).data);
    for (uint64_t bag = 0; bag <= 6; bag++) {
        struct tl_assembled again = take(&assembly, RING, bag, 0, 6);
        assert_true(!again.data && !again.lost);
    }
    assert_null(take(&assembly, RING, 7, 0, 2).data);
    assert_int_equal(take(&assembly, RING, 7, 2, 0).lost, 0);
    struct tl_assembled next = take(&assembly, RING + 1, 1000, 0, 6);
    assert_true(next.data && next.lost == 1);
    assert_int_equal(tl_assembly_abandon(&assembly), 0);
}

TEST(huge_gaps_never_add_up_to_a_count_that_wraps)
{
    struct tl_assembly assembly = {0};
    uint64_t lost = 0;
    for (uint64_t i = 0; i < 20000; i++)
        lost += take(&assembly, RING + i / 2, i << 40, 0, 0).lost;
    assert_in_range(lost, UINT64_C(1) << 40, UINT64_C(1) << 50);
    struct tl_assembled next = take(&assembly, assembly.ring, assembly.next - FIRST + 3, 0, 6);
    assert_true(next.data && next.lost == 3);
}

static uint64_t take_end(struct tl_assembly *assembly, uint64_t ring, uint64_t bag)
{
    unsigned char bytes[TL_PACKET_HEADER_SIZE];
    struct tl_packet packet = {.is_mark = true, .is_end = true, .ring = ring, .sequence = FIRST + bag};
    tl_packet_write_header(&packet, bytes);
    assert_true(tl_packet_parse(bytes, sizeof bytes, &packet));
    return tl_assembly_take(assembly, &packet).lost;
}

TEST(a_ring_is_counted_to_its_end_or_left_as_an_uncounted_gap)
{
    const uint64_t zero = -FIRST;
    struct tl_assembly assembly = {0};
    assert_int_equal(take_end(&assembly, RING - 1, 9) + take(&assembly, RING, 0, 0, 6).lost, 0);
    assert_int_equal(take_end(&assembly, RING, 151), 150);
    assert_int_equal(take_end(&assembly, RING, 151), 0);
    assert_int_equal(take(&assembly, RING + 1, zero + 20, 0, 6).lost, 20);
    assert_int_equal(assembly.uncounted_gaps, 0);

    assert_int_equal(take(&assembly, RING + 2, zero + 20, 0, 6).lost, 0);
    assert_int_equal(assembly.uncounted_gaps, 1);
    // A whole ring has come and gone unseen.
    assert_int_equal(take_end(&assembly, RING + 2, zero + 21) + take_end(&assembly, RING + 3, zero + 5), 0);
    assert_int_equal(tl_assembly_leave(&assembly) + tl_assembly_leave(&assembly), 0);
    assert_int_equal(assembly.uncounted_gaps, 2);
}

static void pack_example(struct tl_bag *bag, const char *frame, const char *risky, int64_t time_ns)
{
    tl_pack_map(bag, 4);
    tl_pack_text(bag, "timestamp_ns"); // of no built-in's bag
    tl_pack_int(bag, 5);
    tl_pack_text(bag, frame);
    tl_pack_text(bag, "1#2");
    tl_pack_text(bag, "risky");
    tl_pack_text(bag, risky);
    tl_pack_text(bag, "deep");
    tl_pack_list(bag, 1);
    tl_pack_map(bag, 2);
    tl_pack_text(bag, "timestamp_ns");
    tl_pack_int(bag, time_ns);
    tl_pack_text(bag, "surface_id");
    tl_pack_text(bag, frame);
}

TEST(a_net_bag_arrives_with_new_ids_and_times_and_all_else_as_it_was)
{
    TL_AUTO_BAG struct tl_bag sent = {.timestamp_ns = -9}, expected = {0}, scratch = {0};
    pack_example(&sent, "3#4", "2#2", 5);
    pack_example(&expected, "100#200000", "2#2", 5 + TL_SECOND);
    struct tl_net_bag net_bag = {sent, 1, {{4, {TL_FORMAT_RGBA, 1, 2}, 11, (const unsigned char *)"12345678"}}}, read;
    unsigned char bytes[256];
    size_t size = tl_net_bag_size(&net_bag);
    for (size_t at = 0; at < size; at += 5)
        tl_net_bag_copy(&net_bag, at, TL_MIN(size - at, (size_t)5), bytes + at);

    for (size_t wrong = 0; wrong < sizeof bytes; wrong++)
        assert_int_equal(tl_net_bag_parse(bytes, wrong, &read, NULL), wrong == size ? 0 : -1);
    assert_int_equal(tl_net_bag_parse(bytes, size, &read, NULL), 0);
    assert_true(read.bag.timestamp_ns == -9 && read.frames[0].timestamp_ns == 11 && read.frames[0].layout.height == 2);
    assert_memory_equal(read.frames[0].pixels, "12345678", 8);

    read.frames[0].local_id = "100#200000";
    const struct tl_bag *landed = tl_net_bag_localize(&read, TL_SECOND, &scratch, NULL);
    assert_int_equal(landed->size, expected.size);
    assert_memory_equal(landed->data, expected.data, expected.size);
    while (read.bag.size--)
        assert_null(tl_net_bag_localize(&read, TL_SECOND, &scratch, NULL));
}

// Two maps in three have, after all that they hold, a key that makes their `timestamp_ns` a time.
static void pack_nest(struct tl_bag *bag, int depth, int64_t offset_ns)
{
    tl_pack_map(bag, 3);
    tl_pack_text(bag, "timestamp_ns");
    tl_pack_int(bag, depth % 3 ? depth + offset_ns : depth);
    tl_pack_text(bag, "inner");
    if (depth < TL_BAG_MAX_DEPTH)
        pack_nest(bag, depth + 1, offset_ns);
    else
        tl_pack_int(bag, 0);
    tl_pack_text(bag, (const char *[]){"samples", "surface_id", "bitstream"}[depth % 3]);
    tl_pack_int(bag, 0);
}

TEST(each_of_the_deepest_nest_of_maps_is_judged_by_its_own_keys)
{
    TL_AUTO_BAG struct tl_bag sent = {0}, expected = {0}, scratch = {0};
    pack_nest(&sent, 1, 0);
    pack_nest(&expected, 1, TL_SECOND);
    const struct tl_bag *landed = tl_net_bag_localize(&(struct tl_net_bag){.bag = sent}, TL_SECOND, &scratch, NULL);
    assert_int_equal(landed->size, expected.size);
    assert_memory_equal(landed->data, expected.data, expected.size);
}

TEST(a_moved_time_stays_a_time)
{
    assert_true(tl_time_moved(INT64_MAX - 1, 5) == INT64_MAX);
    assert_true(tl_time_moved(INT64_MIN + 5, -5) == TL_NO_TIME + 1);
    assert_true(tl_time_moved(TL_NO_TIME, 5) == TL_NO_TIME);
}

TEST(a_name_is_one_token_of_a_subject)
{
    char subject[TL_SUBJECT_SIZE], name[TL_NAME_SIZE];
    assert_string_equal(tl_subject_output(subject, &(struct tl_address){"a.b", ".", "*", "c.>"}),
                        "tatolab.a:b.out.:.-.c:-");
    assert_true(tl_subject_sender(subject, name));
    assert_string_equal(name, "a.b");
    assert_string_equal(tl_subject_to(subject, NULL, "a.b"), "tatolab.*.to.a:b");
    assert_false(tl_subject_sender(subject, name));
    assert_false(tl_subject_sender("tatolab.Upper.who", name));
}

TEST(an_answer_lists_what_fits_and_counts_the_rest)
{
    json_auto_t *outputs = json_array();
    for (int i = 0; i < 500; i++)
        json_array_append_new(outputs, json_sprintf("stream/node-%d/out", i));
    json_auto_t *answer = tl_presence_answer("id", outputs, 2048);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add(&text, answer);
    assert_in_range(text.size, 1024, 2048);
    json_auto_t *machine = tl_presence_read("tatolab.garage.here.office", text.data, text.size);
    assert_int_equal(json_array_size(json_object_get(machine, "outputs")),
                     500 - tl_json_get_int(machine, "unlisted", 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whichever_parts_go_missing_each_bag_is_whole_or_counted),
        cmocka_unit_test(a_repeat_is_passed_over_and_a_new_ring_starts_a_new_count),
        cmocka_unit_test(huge_gaps_never_add_up_to_a_count_that_wraps),
        cmocka_unit_test(a_ring_is_counted_to_its_end_or_left_as_an_uncounted_gap),
        cmocka_unit_test(a_net_bag_arrives_with_new_ids_and_times_and_all_else_as_it_was),
        cmocka_unit_test(each_of_the_deepest_nest_of_maps_is_judged_by_its_own_keys),
        cmocka_unit_test(a_moved_time_stays_a_time),
        cmocka_unit_test(a_name_is_one_token_of_a_subject),
        cmocka_unit_test(an_answer_lists_what_fits_and_counts_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
