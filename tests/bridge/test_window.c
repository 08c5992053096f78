// The pace of an output, over a simulated link.
#include <tatolab/clock.h>

#include "bridge/congestion.h"
#include "support/test.h"

#define READER 42
#define ANSWERS 1024

struct outcome {
    int64_t bytes, longest_wait_ns;
};

// A source that always has more to send, for 20 s. The outcome is of the last 10.
static struct outcome flood(int64_t bytes_a_second, int64_t round_trip_ns)
{
    struct tl_cwnd window;
    tl_cwnd_init(&window);
    struct {
        uint64_t position;
        int64_t at_ns;
    } answers[ANSWERS] = {0};
    size_t asked = 0, answered = 0;
    struct outcome outcome = {0};
    for (int64_t now_ns = 0, free_ns = 0; now_ns < 20 * TL_SECOND; now_ns += TL_MILLISECOND) {
        for (; answered < asked && answers[answered % ANSWERS].at_ns <= now_ns; answered++)
            tl_cwnd_ack(&window, READER, answers[answered % ANSWERS].position, round_trip_ns, now_ns);
        while (!tl_cwnd_is_full(&window) || now_ns >= tl_cwnd_probe_ns(&window)) {
            bool is_mark = tl_cwnd_is_full(&window);
            struct tl_packet packet = {.is_mark = is_mark, .size = is_mark ? 0 : tl_cwnd_part_size(&window)};
            tl_cwnd_send(&window, &packet, now_ns);
            free_ns = TL_MAX(free_ns, now_ns) + (int64_t)packet.size * TL_SECOND / bytes_a_second;
            if (packet.asks) {
                answers[asked % ANSWERS].position = packet.position;
                answers[asked++ % ANSWERS].at_ns = free_ns + round_trip_ns;
            }
            if (now_ns < 10 * TL_SECOND)
                continue;
            outcome.bytes += (int64_t)packet.size;
            outcome.longest_wait_ns = TL_MAX(outcome.longest_wait_ns, free_ns - now_ns);
        }
    }
    return outcome;
}

TEST(a_link_is_kept_busy_and_its_queue_short)
{
    static const int64_t links[][2] = {{125000, 1}, {1250000, 1}, {1250000, 80}, {12500000, 80}, {125000000, 1}};
    for (size_t i = 0; i < TL_LENGTH(links); i++) {
        struct outcome outcome = flood(links[i][0], links[i][1] * TL_MILLISECOND);
        assert_in_range(outcome.bytes, 9 * links[i][0], 11 * links[i][0]);
        assert_in_range(outcome.longest_wait_ns, 0, 400 * TL_MILLISECOND);
    }
}

TEST(a_fast_link_that_stops_is_not_filled)
{
    struct tl_cwnd window;
    tl_cwnd_init(&window);
    struct tl_packet packet = {.size = 10 * TL_KIB};
    int64_t now_ns = TL_SECOND;
    for (; now_ns < 5 * TL_SECOND; now_ns += 10 * TL_MILLISECOND) {
        tl_cwnd_send(&window, &packet, now_ns);
        if (packet.asks)
            tl_cwnd_ack(&window, READER, packet.position, 0, now_ns + TL_MICROSECOND);
    }
    assert_int_equal(window.size, 4 * TL_MIB);
    for (; !tl_cwnd_is_full(&window); now_ns += 10 * TL_MILLISECOND)
        tl_cwnd_send(&window, &packet, now_ns);
    assert_in_range(now_ns, 5 * TL_SECOND, 5300 * TL_MILLISECOND);
}

TEST(when_its_reader_falls_silent_it_stops_and_asks_everyone)
{
    struct tl_cwnd window;
    tl_cwnd_init(&window);
    struct tl_packet packet = {.size = 64 * TL_KIB}, mark = {.is_mark = true};
    tl_cwnd_send(&window, &packet, TL_SECOND);
    tl_cwnd_ack(&window, READER, packet.position, 0, TL_SECOND);
    while (!tl_cwnd_is_full(&window))
        tl_cwnd_send(&window, &packet, TL_SECOND);
    assert_int_equal(packet.asks, READER);

    tl_cwnd_ack(&window, READER + 1, packet.position + 1, 0, TL_SECOND);
    assert_true(tl_cwnd_is_full(&window));
    tl_cwnd_send(&window, &mark, tl_cwnd_probe_ns(&window));
    assert_int_equal(mark.asks, TL_ASKS_EVERYONE);
    tl_cwnd_ack(&window, READER + 1, mark.position, 0, 2 * TL_SECOND);
    assert_false(tl_cwnd_is_full(&window));
    assert_int_equal(window.pacer, READER + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_is_kept_busy_and_its_queue_short),
        cmocka_unit_test(a_fast_link_that_stops_is_not_filled),
        cmocka_unit_test(when_its_reader_falls_silent_it_stops_and_asks_everyone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
