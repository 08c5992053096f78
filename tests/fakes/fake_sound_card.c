// What ALSA's `file` device cannot be: a card with a clock of its own and one format (24 bits, stereo, 44.1 kHz), which
// overruns and can be unplugged.
//
// Its config has `speed`, its clock's rate, and `file`. It is plugged in while that file exists, and appends there what
// it plays. It records a level of 0.25 on the left and 0.5 on the right.
#include <stdbool.h>

#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>

#define RATE 44100
#define STRIDE 6

struct card {
    snd_pcm_ioplug_t io;
    char *path;
    double speed, started_s;
};

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int start(snd_pcm_ioplug_t *io)
{
    ((struct card *)io)->started_s = now_s();
    return 0;
}

static int stop(snd_pcm_ioplug_t *io)
{
    (void)io;
    return 0;
}

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io)
{
    const struct card *card = (struct card *)io;
    if (access(card->path, F_OK) < 0)
        snd_pcm_ioplug_set_state(io, SND_PCM_STATE_DISCONNECTED);
    if (io->state != SND_PCM_STATE_RUNNING)
        return (snd_pcm_sframes_t)io->hw_ptr;
    snd_pcm_uframes_t position = (snd_pcm_uframes_t)((now_s() - card->started_s) * card->speed * RATE);
    snd_pcm_uframes_t limit = io->appl_ptr + (io->stream == SND_PCM_STREAM_CAPTURE ? io->buffer_size : 0);
    return position >= limit ? -EPIPE : (snd_pcm_sframes_t)position;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas, snd_pcm_uframes_t offset,
                                  snd_pcm_uframes_t count)
{
    static const char levels[STRIDE] = {0, 0, 0x20, 0, 0, 0x40};
    char *samples = (char *)areas->addr + offset * STRIDE;
    int fd = open(((struct card *)io)->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return -ENODEV;
    for (size_t i = 0; io->stream == SND_PCM_STREAM_CAPTURE && i < count; i++)
        memcpy(samples + i * STRIDE, levels, STRIDE);
    bool failed = io->stream == SND_PCM_STREAM_PLAYBACK && write(fd, samples, count * STRIDE) < 0;
    close(fd);
    return failed ? -EIO : (snd_pcm_sframes_t)count;
}

static int destroy(snd_pcm_ioplug_t *io)
{
    free(((struct card *)io)->path);
    free(io);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = start, .stop = stop, .pointer = pointer, .transfer = transfer, .close = destroy};

static void limit_formats(snd_pcm_ioplug_t *io)
{
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 1, (unsigned[]){SND_PCM_ACCESS_RW_INTERLEAVED});
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, (unsigned[]){SND_PCM_FORMAT_S24_3LE});
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, 2, 2);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_RATE, RATE, RATE);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64, 1 << 16);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
}

SND_PCM_PLUGIN_DEFINE_FUNC(fake);

SND_PCM_PLUGIN_DEFINE_FUNC(fake)
{
    (void)root;
    const char *path = "";
    double speed = 1;
    snd_config_t *entry = NULL;
    if (snd_config_search(conf, "file", &entry) == 0)
        snd_config_get_string(entry, &path);
    if (snd_config_search(conf, "speed", &entry) == 0)
        snd_config_get_ireal(entry, &speed);
    struct card *card = access(path, F_OK) == 0 ? calloc(1, sizeof *card) : NULL;
    if (!card)
        return -ENODEV;

    card->path = strdup(path);
    card->speed = speed;
    card->io.version = SND_PCM_IOPLUG_VERSION;
    card->io.name = "A fake sound card";
    card->io.flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA;
    card->io.poll_fd = -1;
    card->io.callback = &callbacks;
    int status = snd_pcm_ioplug_create(&card->io, name, stream, mode);
    if (status < 0) {
        destroy(&card->io);
        return status;
    }
    limit_formats(&card->io);
    *pcmp = card->io.pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(fake)
