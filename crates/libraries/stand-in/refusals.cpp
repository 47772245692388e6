#include "refusals.h"

#include "message.h"

extern "C" {
__attribute__((visibility("default"))) Refusal warpsight_refusals[REFUSALS];

int refuse(unsigned number) {
    const Refusal &refusal = warpsight_refusals[number];
    return unsupported(refusal.function, refusal.status, refusal.function);
}
}

// A caller of CUPTI prints this text when it has been refused.
STAND_IN(int, cuptiGetResultString)(int, const char **text) {
    if (text) {
        *text = "CUPTI_ERROR_NOT_SUPPORTED";
    }
    return 0;
}

#ifdef __x86_64__
#define REFUSE_NEXT "mov $next_refusal, %edi\n jmp refuse\n"
#else
#define REFUSE_NEXT "mov w0, next_refusal\n b refuse\n"
#endif
#define AS_TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text
#define NEXT_PLACE ".balign " AS_TEXT(BYTES_OF_A_REFUSAL) "\n"

// Each passes its own number. Thousands of functions in C++ would take seconds to compile.
asm(".pushsection .text\n" NEXT_PLACE
    ".globl warpsight_first_refusal\n"
    "warpsight_first_refusal:\n"
    ".set next_refusal, 0\n"
    ".rept " AS_TEXT(REFUSALS) "\n" REFUSE_NEXT NEXT_PLACE
                               ".set next_refusal, next_refusal + 1\n"
                               ".endr\n"
                               ".popsection\n");
