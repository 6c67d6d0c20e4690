/* How a command's variables differ from those of any other child. */
#pragma once

#include "core/load/repository/repository.h"
#include "core/protocol/command_protocol.h"

/* Each adds to the order's variables. */

/* Without what would lead git, make or mpirun back to the job that started us. */
void order_detach(struct arena *arena, struct command_order *order);
void order_set(struct arena *arena, struct command_order *order, const char *name,
               const char *value);
void order_set_caches(struct arena *arena, struct command_order *order, const char *folder);
/* Hides every other GPU. */
void order_set_device(struct arena *arena, struct command_order *order,
                      const struct device_info *device);
void order_set_parameters(struct arena *arena, struct command_order *order,
                          const struct repository *repository, struct config config,
                          bool for_build);
