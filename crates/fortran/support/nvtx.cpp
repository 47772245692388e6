// The functions of the old libnvToolsExt, which Fortran programs declare for themselves. NVTX is now only headers.
#include <cstdint>

#if __has_include(<nvtx3/nvToolsExt.h>)
#define nvtxRangePushA header_RangePushA
#define nvtxRangePushEx header_RangePushEx
#define nvtxRangePop header_RangePop
#define nvtxRangeStartA header_RangeStartA
#define nvtxRangeStartEx header_RangeStartEx
#define nvtxRangeEnd header_RangeEnd
#define nvtxMarkA header_MarkA
#define nvtxMarkEx header_MarkEx
#include <nvtx3/nvToolsExt.h>
#undef nvtxRangePushA
#undef nvtxRangePushEx
#undef nvtxRangePop
#undef nvtxRangeStartA
#undef nvtxRangeStartEx
#undef nvtxRangeEnd
#undef nvtxMarkA
#undef nvtxMarkEx
#define FORWARD(result, call) header_##call
#else
// As NVTX does when no tool is attached.
struct nvtxEventAttributes_t;
#define FORWARD(result, call) result()
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

#define ENTRY extern "C" __attribute__((weak))

ENTRY
int nvtxRangePushA(const char *name) { return FORWARD(int, RangePushA(name)); }
ENTRY
int nvtxRangePushEx(const nvtxEventAttributes_t *event) { return FORWARD(int, RangePushEx(event)); }
ENTRY
int nvtxRangePop() { return FORWARD(int, RangePop()); }
ENTRY
uint64_t nvtxRangeStartA(const char *name) { return FORWARD(uint64_t, RangeStartA(name)); }
ENTRY
uint64_t nvtxRangeStartEx(const nvtxEventAttributes_t *event) { return FORWARD(uint64_t, RangeStartEx(event)); }
ENTRY
void nvtxRangeEnd(uint64_t range) { FORWARD(void, RangeEnd(range)); }
ENTRY
void nvtxMarkA(const char *name) { FORWARD(void, MarkA(name)); }
ENTRY
void nvtxMarkEx(const nvtxEventAttributes_t *event) { FORWARD(void, MarkEx(event)); }
