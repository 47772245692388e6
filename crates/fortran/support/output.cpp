// Flushes Fortran's standard output before a launch. The program is linked with --wrap, so that we know when an
// output statement is under way: its unit is locked then, and a function among its items may launch a kernel.

namespace {

constexpr int OUTPUT_UNIT = 6;
thread_local int open_statements;

}  // namespace

extern "C" {

void __real__gfortran_st_write(void *statement);
void __real__gfortran_st_write_done(void *statement);
void _gfortran_flush_i4(const int *unit);

void __wrap__gfortran_st_write(void *statement) {
    open_statements++;
    __real__gfortran_st_write(statement);
}

void __wrap__gfortran_st_write_done(void *statement) {
    __real__gfortran_st_write_done(statement);
    open_statements--;
}

}  // extern "C"

void flush_standard_output() {
    if (open_statements == 0) _gfortran_flush_i4(&OUTPUT_UNIT);
}
