// The life of a frame, one step at a time.
#include "support/pair.h"

static const struct shape picture = {.size = 60, .frames = 1};

static tl_surface surface_of(const struct rig *rig, uint64_t index)
{
    struct tl_bag none = {0};
    struct tl_ring_bag about;
    REQUIRE(tl_ring_copy(&rig->ring, rig->first + index, 0, &none, &about) && about.frame_count);
    return about.frames[0];
}

TEST(a_held_frame_is_never_recycled_and_a_recycled_one_never_held)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    struct tl_error err;
    struct tl_frame *made = frame_make(&p.sender.holder, 641, 3, 7);
    tl_surface surface = made->surface;
    assert_int_equal(surface, tl_surface_make(0, 1));
    struct tl_frame *held = tl_holder_hold(&p.receiver.holder, surface, &err);
    REQUIRE(held && tl_holder_hold(&p.receiver.holder, surface, &err) == held);
    tl_holder_release(made);
    tl_holder_release(held);

    for (uint64_t index = 0; index < 10; index++)
        tl_holder_release(frame_make(&p.sender.holder, 1, 1, index));
    frame_check(held, 7);
    assert_int_equal(held->info.width, 641);
    tl_holder_release(held);

    made = frame_make(&p.sender.holder, 2, 2, 8);
    assert_int_equal(made->surface, tl_surface_make(0, 2));
    assert_null(tl_holder_hold(&p.receiver.holder, surface, &err));
    assert_contains(err.message, " was recycled");
    assert_int_equal(tl_pool_used(&p.rig.pool), 2);
}

TEST(an_id_names_a_frame_only_in_the_pool_that_made_it)
{
    AUTO_PAIR struct pair p, other;
    pair_open(&p, 1, false);
    pair_open(&other, 1, false);
    struct tl_frame *own = frame_make(&p.sender.holder, 1, 1, 0), *foreign = frame_make(&other.sender.holder, 1, 1, 0);
    assert_int_equal(own->surface, foreign->surface);
    struct tl_surface_id id;
    assert_true(tl_surface_id_parse(own->info.surface_id, strlen(own->info.surface_id), &id));
    struct tl_frame *held = tl_holder_hold_id(&p.receiver.holder, id, NULL);
    assert_int_equal(held->surface, own->surface);
    tl_holder_release(held);

    struct tl_surface_id wrong[] = {tl_pool_id(&other.rig.pool, foreign->surface),
                                    tl_pool_id(&p.rig.pool, own->surface + 1),
                                    {0, 0},
                                    {0, 1},
                                    {0, id.code + 1},
                                    {1, id.code},
                                    {UINT32_MAX, id.code}};
    for (size_t i = 0; i < TL_LENGTH(wrong); i++) {
        struct tl_error err;
        assert_null(tl_holder_hold_id(&p.receiver.holder, wrong[i], &err));
        assert_contains(err.message, "is unknown");
    }
}

// The test vector that its designers published.
TEST(the_cipher_is_speck)
{
    struct tl_cipher cipher;
    tl_cipher_init(&cipher, (uint32_t[]){0x03020100, 0x0b0a0908, 0x13121110, 0x1b1a1918});
    assert_int_equal(tl_cipher_encrypt(&cipher, 0x3b7265747475432d), 0x8c6fa548454e028b);
    assert_int_equal(tl_cipher_decrypt(&cipher, 0x8c6fa548454e028b), 0x3b7265747475432d);
}

TEST(a_frame_has_from_one_pixel_to_256_mebibytes)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    const uint32_t refused[][2] = {{0, 1}, {1, 0}, {8193, 8192}, {UINT32_MAX, UINT32_MAX}, {1u << 31, 1u << 31}};
    for (size_t i = 0; i < TL_LENGTH(refused); i++) {
        struct tl_error err;
        assert_null(tl_holder_make(&p.sender.holder, &(struct tl_layout){TL_FORMAT_RGBA, refused[i][0], refused[i][1]},
                                   0, &err));
        assert_contains(err.message, "up to 256 MiB");
    }
    struct tl_frame *largest = frame_make(&p.sender.holder, 8192, 8192, 0);
    struct tl_frame *next = frame_make(&p.sender.holder, 1, 1, 1);
    largest->pixels[TL_FRAME_MAX_BYTES - 1] = 0xFF;
    frame_check(next, 1);
}

TEST(an_output_keeps_its_last_four_frames_for_taps)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    sender_burst(&p.sender, 100, picture);
    assert_int_equal(frames_held_by(&p.rig.pool, RING_HOLDER), 4);
    assert_int_equal(tl_pool_used(&p.rig.pool), 5);
    for (uint64_t index = 96; index < 100; index++)
        assert_non_null(tl_holder_find(&p.sender.writer.holder, surface_of(&p.rig, index)));
    assert_null(tl_holder_hold(&p.receiver.holder, surface_of(&p.rig, 94), NULL));
}

static void check_queue_limit(struct shape shape, uint64_t limit)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1000, true);
    sender_burst(&p.sender, limit, shape);
    assert_false(sender_try(&p.sender, shape));
    REQUIRE_EQUAL(receiver_take(&p.receiver), 0);
    assert_true(sender_try(&p.sender, shape));

    tl_link_hold_writer(p.link, false);
    sender_burst(&p.sender, 3, shape);
    REQUIRE_COUNTS(p.link, limit + 4, 1, 3, limit);
    assert_int_equal(frames_held_by(&p.rig.pool, RING_HOLDER), limit * shape.frames);
    receiver_drain(&p.receiver, 4, limit + 4);
}

TEST(an_output_queues_256_frames_or_a_gibibyte_at_most)
{
    check_queue_limit(picture, 256);
    check_queue_limit((struct shape){.size = 60, .frames = TL_BAG_MAX_FRAMES}, 16);
    check_queue_limit((struct shape){.size = 60, .frames = 1, .width = 3840, .height = 2160}, 32);
}

TEST(a_reader_that_hoards_frames_loses_only_its_own_bags)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    struct receiver *r = &p.receiver;
    for (unsigned index = 0; index < 300; index++) {
        sender_burst(&p.sender, 1, picture);
        assert_int_equal(tl_reader_next(&r->reader, &r->holder, &r->bag, &r->frames),
                         index < TL_HOLD_MAX_FRAMES ? TL_READ_BAG : TL_READ_OVER_LIMIT);
    }
    REQUIRE_COUNTS(p.link, 300, 256, 44, 0);
    assert_int_equal(frames_held_by(&p.rig.pool, FIRST_READER_HOLDER), 256);
    sender_burst(&p.sender, 1, (struct shape){.size = 1});
    receiver_drain(r, 300, 301);
    tl_pool_evict(&p.rig.pool, FIRST_READER_HOLDER);
}

TEST(queued_frames_outlive_their_producer)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 16, false);
    sender_burst(&p.sender, 10, picture);
    sender_close(&p.sender);
    tl_pool_evict(&p.rig.pool, PRODUCER_HOLDER);
    assert_int_equal(tl_pool_sweep(&p.rig.pool, SWEEPER_HOLDER), 10);

    sender_open(&p.sender, &p.rig);
    sender_burst(&p.sender, 6, picture);
    receiver_drain(&p.receiver, 0, 16);
    sender_burst(&p.sender, 1, picture);
    assert_int_equal(tl_pool_sweep(&p.rig.pool, SWEEPER_HOLDER), 0);
}

TEST(memory_goes_back_when_frames_shrink_or_fall_idle)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    struct tl_holder *holder = &p.sender.holder;
    struct tl_frame *frames[4];
    for (size_t i = 0; i < TL_LENGTH(frames); i++) {
        frames[i] = frame_make(holder, 512, 512, i);
        memset(frames[i]->pixels, 1, TL_MIB);
    }
    for (size_t i = 0; i < TL_LENGTH(frames); i++)
        tl_holder_release(frames[i]);
    assert_int_equal(resident_bytes(p.rig.pool.fd) / TL_MIB, 4);
    tl_holder_release(frame_make(holder, 8, 8, 0));
    assert_int_equal(resident_bytes(p.rig.pool.fd) / TL_MIB, 3);

    holder->trimmed_ns -= 60 * TL_SECOND;
    TL_EACH(frame, holder->owned)
        frame->made_ns -= 60 * TL_SECOND;
    tl_holder_release(frame_make(holder, 8, 8, 0));
    assert_int_equal(resident_bytes(p.rig.pool.fd) / TL_MIB, 0);
    assert_null(holder->owned->next);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_frame_is_never_recycled_and_a_recycled_one_never_held),
        cmocka_unit_test(an_id_names_a_frame_only_in_the_pool_that_made_it),
        cmocka_unit_test(the_cipher_is_speck),
        cmocka_unit_test(a_frame_has_from_one_pixel_to_256_mebibytes),
        cmocka_unit_test(an_output_keeps_its_last_four_frames_for_taps),
        cmocka_unit_test(an_output_queues_256_frames_or_a_gibibyte_at_most),
        cmocka_unit_test(a_reader_that_hoards_frames_loses_only_its_own_bags),
        cmocka_unit_test(queued_frames_outlive_their_producer),
        cmocka_unit_test(memory_goes_back_when_frames_shrink_or_fall_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
