#include "codec/level.h"
#include "support/test.h"

TEST(the_level_follows_the_size_and_the_peak_rate)
{
    assert_int_equal(tl_codec_level(TL_CODEC_H264, 1280, 720, 0), 31);
    assert_int_equal(tl_codec_level(TL_CODEC_H264, 1920, 1080, 24000000), 40);
    assert_int_equal(tl_codec_level(TL_CODEC_H264, 1920, 1080, 48000000), 41);
    assert_int_equal(tl_codec_level(TL_CODEC_H264, 4096, 16, 0), 40);
    assert_int_equal(tl_codec_level(TL_CODEC_H264, 3840, 2160, 0), 51);
    assert_int_equal(tl_codec_level(TL_CODEC_H265, 1920, 1080, 0), 120);
    assert_int_equal(tl_codec_level(TL_CODEC_H265, 3840, 2160, 30000000), 153);
    assert_int_equal(tl_codec_level(TL_CODEC_H265, 16384, 16384, INT32_MAX), 186);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_level_follows_the_size_and_the_peak_rate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
