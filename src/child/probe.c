#include "child/roles.h"
#include "device/device.h"

void serve_probe(struct channel *channel)
{
    struct frame frame;
    if (channel_receive(channel, true, &frame) != CHANNEL_FRAME)
        return;
    struct arena arena = {0};
    struct wire in = wire_reader(frame.body, &arena);
    struct device_info wanted = {0};
    WIRE_ENUM(&in, wanted.backend, BACKEND_COUNT);

    struct device_list list = {.absence = "this build of lode lacks it"};
    const struct device_class *class = backend_classes(wanted.backend).device;
    if (class) {
        list.absence = "";
        class->list(&arena, &list);
    }
    struct text body = {0};
    struct wire out = wire_writer(&body);
    device_list_wire(&out, &list);
    channel_send(channel, CHILD_DEVICES, text_bytes(&body), NULL);
    text_free(&body);
    arena_free(&arena);
}
