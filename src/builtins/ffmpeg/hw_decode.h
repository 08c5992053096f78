// Video decoding on a GPU, through FFmpeg's hwaccels. A process runs one node, so it has one choice and one device.
#pragma once

#include <libavcodec/avcodec.h>

#include <tatolab/tatolab.h>

// The config field of each node that decodes video.
#define TL_DECODER_FIELD                                                                                               \
    {                                                                                                                  \
        .name = "decoder", .type = TL_CONFIG_TEXT, .fallback = "auto",                                                 \
        .choices = (const char *const[]){"auto", "nvdec", "vaapi", "software", NULL},                                  \
        .help = "What decodes video; `auto` takes the first of the others that works"                                  \
    }

// In `setup`. Fails only when the config names a device that does not work. Without this call, all is in software.
int tl_hw_decode_open(struct tl_context *ctx, struct tl_error *err);
// After the last decoder is freed.
void tl_hw_decode_close(void);

// Before avcodec_open2.
void tl_hw_decode_attach(AVCodecContext *decoder);
// As avcodec_receive_frame, but the frame is always in main memory. It logs what decoded it, whenever that changes. If
// the config names a device that could not decode it, the node fails.
int tl_hw_decode_receive(AVCodecContext *decoder, AVFrame *frame);
