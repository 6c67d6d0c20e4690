/* Values and configurations as JSON output. */
#pragma once

#include "base/json_writer.h"
#include "model/value.h"

void json_put_value(struct json_writer *json, const char *key, struct value value);
void json_put_config(struct json_writer *json, const char *key, struct config config);
