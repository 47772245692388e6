! What the front end needs to know of the modules that come with the compilers.
module iso_fortran_env
  integer, parameter :: int8 = 1, int16 = 2, int32 = 4, int64 = 8, real32 = 4, real64 = 8, real128 = 16
end module
module iso_c_binding
  integer, parameter :: c_int = 4, c_short = 2, c_long = 8, c_long_long = 8, c_signed_char = 1, c_size_t = 8
  integer, parameter :: c_int8_t = 1, c_int16_t = 2, c_int32_t = 4, c_int64_t = 8, c_intptr_t = 8, c_ptrdiff_t = 8
  integer, parameter :: c_float = 4, c_double = 8, c_float_complex = 4, c_double_complex = 8, c_bool = 1
end module
module cudafor
  use iso_c_binding
  integer, parameter :: cuda_stream_kind = 8, cuda_count_kind = 8
  type dim3
    integer :: x, y, z
  end type
end module
module cudadevice
end module
module cooperative_groups
  type thread_group
    integer :: size, rank
  end type
  type grid_group
    integer :: size, rank
  end type
end module
module ieee_arithmetic
end module
module ieee_exceptions
end module
module ieee_features
end module
module omp_lib
end module
module omp_lib_kinds
end module
module libm
end module
module nvtx
end module
module cublas
end module
module cublas_v2
end module
module cufft
end module
module curand
end module
module curand_device
  type curandStateXORWOW
  end type
  type curandStateMRG32k3a
  end type
  type curandStatePhilox4_32_10
  end type
end module
module openacc
end module
