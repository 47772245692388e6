! The modules of NVIDIA's libraries. The translator provides most of their procedures: see src/host/libraries.rs.
module cublas
  use iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr

  type, bind(c) :: cublasHandle
    type(c_ptr) :: handle
  end type

  integer, parameter :: CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_NOT_INITIALIZED = 1, CUBLAS_STATUS_ALLOC_FAILED = 3
  integer, parameter :: CUBLAS_STATUS_INVALID_VALUE = 7, CUBLAS_STATUS_ARCH_MISMATCH = 8
  integer, parameter :: CUBLAS_STATUS_MAPPING_ERROR = 11, CUBLAS_STATUS_EXECUTION_FAILED = 13
  integer, parameter :: CUBLAS_STATUS_INTERNAL_ERROR = 14, CUBLAS_STATUS_NOT_SUPPORTED = 15
  integer, parameter :: CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2
  integer, parameter :: CUBLAS_FILL_MODE_LOWER = 0, CUBLAS_FILL_MODE_UPPER = 1
  integer, parameter :: CUBLAS_DIAG_NON_UNIT = 0, CUBLAS_DIAG_UNIT = 1, CUBLAS_SIDE_LEFT = 0, CUBLAS_SIDE_RIGHT = 1
  integer, parameter :: CUBLAS_POINTER_MODE_HOST = 0, CUBLAS_POINTER_MODE_DEVICE = 1
  integer, parameter :: CUBLAS_DEFAULT_MATH = 0, CUBLAS_TENSOR_OP_MATH = 1, CUBLAS_PEDANTIC_MATH = 2
  integer, parameter :: CUBLAS_TF32_TENSOR_OP_MATH = 3, CUBLAS_GEMM_DEFAULT = -1

  interface
    type(cublasHandle) function cublasGetHandle() bind(c, name='wsf_blas_handle'); import; end
    integer(4) function cublasGetError() bind(c, name='wsf_blas_error'); end
  end interface

contains
  integer function cublasInit()
    type(cublasHandle) :: handle
    handle = cublasGetHandle()
    cublasInit = CUBLAS_STATUS_SUCCESS
  end function

  ! The default handle lasts as long as the program.
  integer function cublasShutdown()
    cublasShutdown = CUBLAS_STATUS_SUCCESS
  end function
end module

module cublas_v2
  use cublas
end module

module cufft
  implicit none
  integer, parameter :: CUFFT_FORWARD = -1, CUFFT_INVERSE = 1
  integer, parameter :: CUFFT_R2C = 42, CUFFT_C2R = 44, CUFFT_C2C = 41, CUFFT_D2Z = 106, CUFFT_Z2D = 108, CUFFT_Z2Z = 105
  integer, parameter :: CUFFT_SUCCESS = 0, CUFFT_INVALID_PLAN = 1, CUFFT_ALLOC_FAILED = 2, CUFFT_INVALID_TYPE = 3
  integer, parameter :: CUFFT_INVALID_VALUE = 4, CUFFT_INTERNAL_ERROR = 5, CUFFT_EXEC_FAILED = 6
  integer, parameter :: CUFFT_SETUP_FAILED = 7, CUFFT_INVALID_SIZE = 8, CUFFT_UNALIGNED_DATA = 9
end module

module curand
  use iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr

  type, bind(c) :: curandGenerator
    type(c_ptr) :: handle
  end type

  integer, parameter :: CURAND_STATUS_SUCCESS = 0
  integer, parameter :: CURAND_RNG_PSEUDO_DEFAULT = 100, CURAND_RNG_PSEUDO_XORWOW = 101, CURAND_RNG_PSEUDO_MRG32K3A = 121
  integer, parameter :: CURAND_RNG_PSEUDO_MTGP32 = 141, CURAND_RNG_PSEUDO_MT19937 = 142
  integer, parameter :: CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161, CURAND_RNG_QUASI_DEFAULT = 200
  integer, parameter :: CURAND_RNG_QUASI_SOBOL32 = 201, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 = 202
  integer, parameter :: CURAND_RNG_QUASI_SOBOL64 = 203, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 = 204
  integer, parameter :: CURAND_ORDERING_PSEUDO_BEST = 100, CURAND_ORDERING_PSEUDO_DEFAULT = 101
  integer, parameter :: CURAND_ORDERING_PSEUDO_SEEDED = 102, CURAND_ORDERING_PSEUDO_LEGACY = 103
  integer, parameter :: CURAND_ORDERING_QUASI_DEFAULT = 201
end module

! The host only needs room for a state. Their sizes are those of curand_kernel.h.
module curand_device
  implicit none
  type curandStateXORWOW
    integer(8) :: words(6)
  end type
  type curandStateMRG32k3a
    integer(8) :: words(6)
  end type
  type curandStatePhilox4_32_10
    integer(8) :: words(8)
  end type
end module

module nvtx
  use iso_c_binding
  implicit none
  private
  public :: nvtxStartRange, nvtxEndRange, nvtxRangePush, nvtxRangePop, nvtxRangeStart, nvtxRangeEnd, nvtxMark
  public :: nvtxRangeId

  type nvtxRangeId
    integer(8) :: id
  end type

  interface
    integer(c_int) function push(name) bind(c, name='nvtxRangePushA'); import; character :: name(*); end
    integer(c_int) function pop() bind(c, name='nvtxRangePop'); import; end
    integer(8) function start(name) bind(c, name='nvtxRangeStartA'); character :: name(*); end
    subroutine finish(id) bind(c, name='nvtxRangeEnd'); integer(8), value :: id; end
    subroutine mark(name) bind(c, name='nvtxMarkA'); character :: name(*); end
  end interface

contains
  ! `id` chooses a colour, which no report shows.
  subroutine nvtxStartRange(name, id)
    character(*), intent(in) :: name
    integer, intent(in), optional :: id
    integer :: depth
    depth = nvtxRangePush(name)
  end subroutine

  subroutine nvtxEndRange()
    integer :: depth
    depth = pop()
  end subroutine

  integer function nvtxRangePush(name)
    character(*), intent(in) :: name
    nvtxRangePush = push(trim(name) // c_null_char)
  end function

  integer function nvtxRangePop()
    nvtxRangePop = pop()
  end function

  type(nvtxRangeId) function nvtxRangeStart(name)
    character(*), intent(in) :: name
    nvtxRangeStart%id = start(trim(name) // c_null_char)
  end function

  subroutine nvtxRangeEnd(range)
    type(nvtxRangeId), intent(in) :: range
    call finish(range%id)
  end subroutine

  subroutine nvtxMark(name)
    character(*), intent(in) :: name
    call mark(trim(name) // c_null_char)
  end subroutine
end module

! The routines with which a CUDA Fortran program chooses its device. There is one kind of device.
module openacc
  use cudafor
  implicit none
  private
  public :: acc_get_device_type, acc_get_num_devices, acc_get_device_num, acc_set_device_num, acc_init, acc_shutdown
  public :: acc_set_device_type, acc_get_memory, acc_get_free_memory, acc_get_property, acc_get_property_string

  integer, parameter, public :: acc_device_kind = 4, acc_device_none = 0, acc_device_default = 1, acc_device_host = 2
  integer, parameter, public :: acc_device_not_host = 3, acc_device_nvidia = 4
  integer, parameter, public :: acc_device_property = 4, acc_property_memory = 1, acc_property_free_memory = 2
  integer, parameter, public :: acc_property_name = 65537, acc_property_vendor = 65538, acc_property_driver = 65539

contains
  integer function acc_get_device_type()
    acc_get_device_type = acc_device_nvidia
  end function

  integer function acc_get_num_devices(devicetype) result(count)
    integer, intent(in) :: devicetype
    count = 1
    if (devicetype == acc_device_host) return
    if (cudaGetDeviceCount(count) /= cudaSuccess) count = 0
  end function

  integer function acc_get_device_num(devicetype) result(device)
    integer, intent(in) :: devicetype
    if (cudaGetDevice(device) /= cudaSuccess) device = -1
  end function

  subroutine acc_set_device_num(devicenum, devicetype)
    integer, intent(in) :: devicenum, devicetype
    integer :: status
    call acc_set_device_type(devicetype)
    status = cudaSetDevice(max(devicenum, 0))
  end subroutine

  subroutine acc_set_device_type(devicetype)
    integer, intent(in) :: devicetype
    if (devicetype == acc_device_host) error stop 'warpsight does not support acc_device_host'
  end subroutine

  subroutine acc_init(devicetype)
    integer, intent(in) :: devicetype
    call acc_set_device_type(devicetype)
  end subroutine

  subroutine acc_shutdown(devicetype)
    integer, intent(in) :: devicetype
    integer :: status
    status = cudaDeviceSynchronize()
  end subroutine

  ! OpenACC gives 0, or blanks, for what is not known.
  integer(8) function acc_get_property(devicenum, devicetype, property) result(bytes)
    integer, intent(in) :: devicenum, devicetype, property
    bytes = 0
    if (property == acc_property_memory) bytes = acc_get_memory()
    if (property == acc_property_free_memory) bytes = acc_get_free_memory()
  end function

  subroutine acc_get_property_string(devicenum, devicetype, property, string)
    integer, intent(in) :: devicenum, devicetype, property
    character(*), intent(out) :: string
    type(cudaDeviceProp) :: device
    string = ''
    if (cudaGetDeviceProperties(device, devicenum) /= cudaSuccess) return
    if (property == acc_property_name) string = device%name
    if (property == acc_property_vendor) string = 'NVIDIA'
  end subroutine

  integer(8) function acc_get_memory() result(total)
    integer(8) :: free
    if (cudaMemGetInfo(free, total) /= cudaSuccess) total = 0
  end function

  integer(8) function acc_get_free_memory() result(free)
    integer(8) :: total
    if (cudaMemGetInfo(free, total) /= cudaSuccess) free = 0
  end function
end module
