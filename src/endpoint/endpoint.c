#include "endpoint/endpoint.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "wire/bag.h"
#include "wire/json.h"

struct tl_link_message tl_link_message_parse(struct tl_message *message)
{
    const json_t *body = message->body;
    const char *op = tl_json_get_text(body, "op", "");
    return (struct tl_link_message){
        .is_add = strcmp(op, "add_source") == 0 || strcmp(op, "add_reader") == 0,
        .is_cut = strcmp(op, "cut_source") == 0,
        .link = tl_json_get_int(body, "link", 0),
        .wiring.number = (uint32_t)tl_json_get_int(body, "wiring", 0),
        .wiring.capacity = (uint32_t)tl_json_get_int(body, "capacity", 1),
        .wiring.lossless = tl_json_get_bool(body, "lossless"),
        .wiring.base = (uint64_t)tl_json_get_int(body, "base", 0),
        .wiring.start = (uint64_t)tl_json_get_int(body, "start", 0),
        .wiring.lost_base = (uint64_t)tl_json_get_int(body, "lost_base", 0),
        .port = tl_json_get_text(body, "input", tl_json_get_text(body, "output", "")),
        .source = tl_json_get_text(body, "address", ""),
        .fds = message->fds,
    };
}

struct tl_reader_end *tl_reader_end_add(struct tl_reader_end **list, const struct tl_link_message *message,
                                        struct tl_error *err)
{
    struct stat ring;
    struct tl_reader_end *end = fstat(message->fds[1], &ring) == 0 ? malloc(sizeof *end) : NULL;
    if (!end) {
        tl_fail_errno(err, "cannot link %s to %s", message->source, message->port);
        return NULL;
    }
    struct tl_link_page *page = tl_memory_map(message->fds[0], 0, sizeof *page, true, err);
    *end = (struct tl_reader_end){
        .link = message->link, .ring_inode = ring.st_ino, .reader = {&end->ring, page, message->wiring}};
    TL_APPEND(*list, end);
    if (page && tl_ring_map(&end->ring, message->fds[1], false, err) == 0)
        return end;
    tl_reader_end_remove(list, end);
    return NULL;
}

struct tl_reader_end *tl_reader_end_find(struct tl_reader_end *list, int64_t link)
{
    while (list && list->link != link)
        list = list->next;
    return list;
}

void tl_reader_end_remove(struct tl_reader_end **list, struct tl_reader_end *end)
{
    if (!end)
        return;
    TL_REMOVE(*list, end);
    tl_ring_unmap(&end->ring);
    tl_memory_unmap(end->reader.page, sizeof *end->reader.page);
    free(end);
}

int tl_writer_attach(struct tl_writer *writer, struct tl_ring *ring, struct tl_pool *pool,
                     const struct tl_message *message, struct tl_error *err)
{
    if (tl_ring_map(ring, message->fds[0], true, err) < 0)
        return -1;
    return tl_writer_open(writer, ring, pool, (uint32_t)tl_json_get_int(message->body, "holder", 0), err);
}

void tl_writer_end_release(struct tl_writer_end *end)
{
    if (--end->references)
        return;
    tl_memory_unmap(end->in_writer.page, sizeof *end->in_writer.page);
    tl_memory_unmap(end->reader_page, sizeof *end->reader_page);
    tl_close(&end->in_writer.waker.fd);
    free(end);
}

static int add_writer_end(struct tl_writer *writer, const struct tl_link_message *message, struct tl_error *err)
{
    struct tl_writer_end *end = malloc(sizeof *end);
    if (!end)
        return tl_fail_errno(err, "cannot add a reader to %s", message->port);
    *end = (struct tl_writer_end){
        .in_writer.page = tl_memory_map(message->fds[0], 0, sizeof(struct tl_link_page), false, err),
        .in_writer.wiring = message->wiring,
        .in_writer.waker.fd = tl_take_fd(&message->fds[2]),
        .link = message->link,
        .reader_page = tl_memory_map(message->fds[1], 0, sizeof(struct tl_node_page), false, err),
        .references = 1,
    };
    if (!end->in_writer.page || !end->reader_page) {
        tl_writer_end_release(end);
        return -1;
    }
    end->in_writer.waker.sleeps = &end->reader_page->sleeps;
    tl_writer_add_link(writer, &end->in_writer);
    return 0;
}

static void remove_writer_end(struct tl_writer *writer, struct tl_writer_link *link)
{
    tl_writer_remove_link(writer, link);
    tl_writer_end_release(tl_writer_end_of(link));
}

int tl_writer_rewire(struct tl_writer *writer, const struct tl_link_message *message, struct tl_error *err)
{
    struct tl_writer_link *old = writer->links;
    while (old && tl_writer_end_of(old)->link != message->link)
        old = old->next;
    if (old)
        remove_writer_end(writer, old);
    return message->is_add ? add_writer_end(writer, message, err) : 0;
}

void tl_writer_detach(struct tl_writer *writer, struct tl_ring *ring)
{
    while (writer->links)
        remove_writer_end(writer, writer->links);
    tl_writer_close(writer);
    tl_ring_unmap(ring);
}

static bool is_listed(const struct tl_held_frames *frames, const struct tl_frame *frame)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i] == frame)
            return true;
    return false;
}

bool tl_hold_named_frames(struct tl_holder *holder, const struct tl_bag *bag, struct tl_held_frames *frames)
{
    struct tl_surface_id id;
    for (struct tl_cursor cursor = tl_bag_surfaces(bag); tl_bag_next_surface(&cursor, &id);) {
        struct tl_frame *frame = tl_holder_hold_id(holder, id, NULL);
        if (!frame)
            continue;
        bool is_new = !is_listed(frames, frame);
        if (is_new && frames->count < TL_BAG_MAX_FRAMES) {
            frames->items[frames->count++] = frame;
            continue;
        }
        tl_holder_release(frame);
        if (is_new)
            return false;
    }
    return true;
}
