// The functions that take the place of those that have no stand-in. swap_symbols.c gives each one a name.
#pragma once

#define REFUSALS 4096
#define BYTES_OF_A_REFUSAL 16

struct Refusal {
    const char *function;
    int status;
};
