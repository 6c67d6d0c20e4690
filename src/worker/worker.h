/* A worker's life: it takes tasks from rank 0 until told to stop. See model/message.h. */
#pragma once

#include "transport/transport.h"
#include "worker/settings.h"

void worker_serve(struct transport *transport, const struct worker_settings *settings);
