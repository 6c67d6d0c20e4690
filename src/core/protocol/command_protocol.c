#include "core/protocol/command_protocol.h"

void command_order_wire(struct wire *wire, struct command_order *order)
{
    wire_string(wire, &order->script);
    wire_string(wire, &order->folder);
    wire_string(wire, &order->writable);
    wire_bool(wire, &order->has_network);
    wire_bool(wire, &order->is_background);
    wire_bool(wire, &order->is_traced);
    WIRE(wire, order->seconds);
    wire_strings(wire, &order->variables, &order->variable_count);
}

void command_result_wire(struct wire *wire, struct command_result *result)
{
    WIRE_ENUM(wire, result->end, COMMAND_END_COUNT);
    WIRE(wire, result->status);
    WIRE(wire, result->suspended_s);
    wire_bool(wire, &result->is_cut);
    wire_bytes(wire, &result->output);
    wire_bytes(wire, &result->trace);
}
