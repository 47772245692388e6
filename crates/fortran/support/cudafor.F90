! The `cudafor` module. The translator refuses a call whose name is not in this file.
!
! An argument declared ANY takes data of any type and rank, or an integer of any kind.
#define ANY type(*), dimension(..), target
#define INT integer(c_int)
#define LONG integer(c_long_long)
#define RUNTIME(f, arguments, c_name) INT function f arguments bind(c, name=c_name); import
module cudafor
  use iso_c_binding
  use wsf_types, only: dim3
  implicit none
  private :: from_c

  integer, parameter :: cuda_stream_kind = 8, cuda_count_kind = 8
  integer, parameter :: cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2
  integer, parameter :: cudaErrorInvalidConfiguration = 9, cudaErrorNoDevice = 100, cudaErrorInvalidDevice = 101
  integer, parameter :: cudaErrorNotReady = 600, cudaErrorIllegalAddress = 700, cudaErrorLaunchFailure = 719
  integer, parameter :: cudaMemcpyHostToHost = 0, cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2
  integer, parameter :: cudaMemcpyDeviceToDevice = 3, cudaMemcpyDefault = 4
  integer, parameter :: cudaStreamDefault = 0, cudaStreamNonBlocking = 1
  integer(8), parameter :: cudaStreamLegacy = 1, cudaStreamPerThread = 2
  integer, parameter :: cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2
  integer, parameter :: cudaFuncCachePreferNone = 0, cudaFuncCachePreferShared = 1, cudaFuncCachePreferL1 = 2
  integer, parameter :: cudaFuncCachePreferEqual = 3, cudaFuncAttributeMaxDynamicSharedMemorySize = 8
  integer, parameter :: cudaFuncAttributePreferredSharedMemoryCarveout = 9
  integer, parameter :: cudaSharedMemBankSizeDefault = 0, cudaSharedMemBankSizeFourByte = 1
  integer, parameter :: cudaSharedMemBankSizeEightByte = 2
  integer, parameter :: cudaLimitStackSize = 0, cudaLimitPrintfFifoSize = 1, cudaLimitMallocHeapSize = 2
  integer, parameter :: cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaCpuDeviceId = -1
  integer, parameter :: cudaMemAdviseSetReadMostly = 1, cudaMemAdviseSetPreferredLocation = 3
  integer, parameter :: cudaMemAdviseSetAccessedBy = 5
  integer, parameter :: cudaComputeModeDefault = 0, cudaComputeModeExclusive = 1, cudaComputeModeProhibited = 2
  integer, parameter :: cudaComputeModeExclusiveProcess = 3
  integer, parameter :: cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2
  integer, parameter :: cudaHostAllocWriteCombined = 4, cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1
  integer, parameter :: cudaDeviceScheduleYield = 2, cudaDeviceScheduleBlockingSync = 4, cudaDeviceMapHost = 8

  type, bind(c) :: cudaEvent
    type(c_ptr) :: handle
  end type

  type, bind(c) :: cudaFuncAttributes
    LONG :: sharedSizeBytes, constSizeBytes, localSizeBytes
    INT :: maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes, preferredShmemCarveout
  end type

#define SIZE(field) LONG :: field
#define TRIPLE(field) INT :: field(3)
#define NUMBER(field) INT :: field
#define ATTRIBUTE(field, source) INT :: field
  type cudaDeviceProp
    sequence
    character(256) :: name
#include "properties.h"
  end type

  interface
    RUNTIME(cudaDeviceSynchronize, (), 'cudaDeviceSynchronize'); end
    RUNTIME(cudaThreadSynchronize, (), 'wsf_synchronize'); end
    RUNTIME(cudaDeviceReset, (), 'wsf_reset'); end
    RUNTIME(cudaThreadExit, (), 'wsf_exit_thread'); end
    RUNTIME(cudaDeviceEnablePeerAccess, (peer, flags), 'cudaDeviceEnablePeerAccess'); INT, value :: peer, flags; end
    RUNTIME(cudaDeviceDisablePeerAccess, (peer), 'cudaDeviceDisablePeerAccess'); INT, value :: peer; end
    RUNTIME(cudaDeviceGetCacheConfig, (config), 'cudaDeviceGetCacheConfig'); INT :: config; end

    ! On an allocatable, the translator makes `allocate` and `deallocate` of these.
    RUNTIME(cudaMalloc, (devptr, count), 'wsf_allocate'); type(c_ptr) :: devptr; ANY :: count; end
    RUNTIME(cudaFree, (devptr), 'cudaFree'); type(c_ptr), value :: devptr; end
    RUNTIME(cudaMallocHost, (hostptr, size), 'wsf_allocate_pinned'); type(c_ptr) :: hostptr; ANY :: size; end
    RUNTIME(cudaHostAlloc, (hostptr, size, flags), 'wsf_allocate_host')
      type(c_ptr) :: hostptr; ANY :: size; INT, value :: flags
    end
    RUNTIME(cudaFreeHost, (hostptr), 'cudaFreeHost'); type(c_ptr), value :: hostptr; end
    RUNTIME(cudaGetLastError, (), 'cudaGetLastError'); end
    RUNTIME(cudaPeekAtLastError, (), 'cudaPeekAtLastError'); end
    RUNTIME(cudaGetDeviceCount, (count), 'cudaGetDeviceCount'); INT :: count; end
    RUNTIME(cudaGetDevice, (device), 'cudaGetDevice'); INT :: device; end
    RUNTIME(cudaSetDevice, (device), 'wsf_set_device'); INT, value :: device; end
    RUNTIME(cudaSetDeviceFlags, (flags), 'cudaSetDeviceFlags'); INT, value :: flags; end
    RUNTIME(cudaDriverGetVersion, (version), 'cudaDriverGetVersion'); INT :: version; end
    RUNTIME(cudaRuntimeGetVersion, (version), 'cudaRuntimeGetVersion'); INT :: version; end
    RUNTIME(cudaGetDeviceProperties, (prop, device), 'wsf_properties'); type(*) :: prop; INT, value :: device; end
    RUNTIME(cudaDeviceCanAccessPeer, (can, a, b), 'cudaDeviceCanAccessPeer'); INT :: can; INT, value :: a, b; end
    RUNTIME(cudaDeviceSetCacheConfig, (config), 'cudaDeviceSetCacheConfig'); INT, value :: config; end
    RUNTIME(cudaDeviceSetSharedMemConfig, (config), 'cudaDeviceSetSharedMemConfig'); INT, value :: config; end
    RUNTIME(cudaDeviceGetLimit, (bytes, limit), 'cudaDeviceGetLimit'); LONG :: bytes; INT, value :: limit; end
    RUNTIME(cudaDeviceSetLimit, (limit, bytes), 'wsf_set_limit'); INT, value :: limit; ANY :: bytes; end
    RUNTIME(cudaMemGetInfo, (free, total), 'cudaMemGetInfo'); LONG :: free, total; end

    RUNTIME(cudaStreamCreate, (stream), 'cudaStreamCreate'); LONG :: stream; end
    RUNTIME(cudaStreamCreateWithFlags, (stream, flags), 'cudaStreamCreateWithFlags')
      LONG :: stream; INT, value :: flags
    end
    RUNTIME(cudaStreamCreateWithPriority, (stream, flags, priority), 'cudaStreamCreateWithPriority')
      LONG :: stream; INT, value :: flags, priority
    end
    RUNTIME(cudaDeviceGetStreamPriorityRange, (least, most), 'cudaDeviceGetStreamPriorityRange'); INT :: least, most; end
    RUNTIME(cudaStreamDestroy, (stream), 'wsf_stream_destroy'); LONG, value :: stream; end
    RUNTIME(cudaStreamSynchronize, (stream), 'wsf_stream_synchronize'); ANY, optional :: stream; end
    RUNTIME(cudaStreamQuery, (stream), 'wsf_stream_query'); ANY :: stream; end
    RUNTIME(cudaStreamWaitEvent, (stream, event, flags), 'wsf_stream_wait')
      ANY :: stream; type(cudaEvent), value :: event; INT, value :: flags
    end
    RUNTIME(cudaforSetDefaultStream, (data, stream), 'wsf_set_default_stream'); ANY, optional :: data, stream; end
    LONG function cudaforGetDefaultStream(data) bind(c, name='wsf_default_stream'); import; ANY, optional :: data; end

    RUNTIME(cudaEventCreate, (event), 'cudaEventCreate'); type(cudaEvent) :: event; end
    RUNTIME(cudaEventCreateWithFlags, (event, flags), 'cudaEventCreateWithFlags')
      type(cudaEvent) :: event; INT, value :: flags
    end
    RUNTIME(cudaEventRecord, (event, stream), 'wsf_event_record'); type(cudaEvent), value :: event; ANY :: stream; end
    RUNTIME(cudaEventQuery, (event), 'cudaEventQuery'); type(cudaEvent), value :: event; end
    RUNTIME(cudaEventSynchronize, (event), 'cudaEventSynchronize'); type(cudaEvent), value :: event; end
    RUNTIME(cudaEventDestroy, (event), 'cudaEventDestroy'); type(cudaEvent), value :: event; end
    RUNTIME(cudaEventElapsedTime, (time, start, end), 'cudaEventElapsedTime')
      real(c_float) :: time; type(cudaEvent), value :: start, end
    end

    ! Counts are in elements, or in bytes for a c_ptr or a c_devptr.
    RUNTIME(cudaMemcpy, (dst, src, count, kdir), 'wsf_copy'); ANY :: dst, src, count; ANY, optional :: kdir; end
    RUNTIME(cudaMemcpyAsync, (dst, src, count, kdir, stream), 'wsf_copy_async')
      ANY :: dst, src, count; ANY, optional :: kdir, stream
    end
    RUNTIME(cudaMemcpy2D, (dst, dpitch, src, spitch, width, height, kdir), 'wsf_copy_2d')
      ANY :: dst, dpitch, src, spitch, width, height; ANY, optional :: kdir
    end
    RUNTIME(cudaMemcpy2DAsync, (dst, dpitch, src, spitch, width, height, kdir, stream), 'wsf_copy_2d_async')
      ANY :: dst, dpitch, src, spitch, width, height; ANY, optional :: kdir, stream
    end
    RUNTIME(cudaMemcpyToSymbol, (symbol, src, count, offset, kdir), 'wsf_copy_to_symbol')
      ANY :: symbol, src, count; ANY, optional :: offset, kdir
    end
    RUNTIME(cudaMemcpyFromSymbol, (dst, symbol, count, offset, kdir), 'wsf_copy_from_symbol')
      ANY :: dst, symbol, count; ANY, optional :: offset, kdir
    end
    RUNTIME(cudaMemset, (devptr, value, count), 'wsf_fill'); ANY :: devptr, value, count; end
    RUNTIME(cudaMemsetAsync, (devptr, value, count, stream), 'wsf_fill_async'); ANY :: devptr, value, count, stream; end
    RUNTIME(cudaMemPrefetchAsync, (devptr, count, device, stream), 'wsf_hint'); ANY :: devptr, count, device, stream; end
    RUNTIME(cudaMemAdvise, (devptr, count, advice, device), 'wsf_advise'); ANY :: devptr, count, advice, device; end
    type(c_ptr) function c_devloc(data) bind(c, name='wsf_location'); import; ANY :: data; end

    ! The translator puts a kernel's address in the place of its name.
    RUNTIME(cudaFuncGetAttributes, (attr, func), 'wsf_kernel_attributes')
      type(cudaFuncAttributes) :: attr; type(c_ptr), value :: func
    end
    RUNTIME(cudaFuncSetAttribute, (func, attr, value), 'cudaFuncSetAttribute')
      type(c_ptr), value :: func; INT, value :: attr, value
    end
    RUNTIME(cudaFuncSetCacheConfig, (func, config), 'cudaFuncSetCacheConfig')
      type(c_ptr), value :: func; INT, value :: config
    end
    RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (blocks, func, threads, bytes), 'wsf_occupancy')
      INT :: blocks; type(c_ptr), value :: func; ANY :: threads, bytes
    end
    subroutine cudaProfilerStart() bind(c, name='cudaProfilerStart'); end
    subroutine cudaProfilerStop() bind(c, name='cudaProfilerStop'); end
  end interface

contains
  function cudaGetErrorString(status) result(text)
    integer, intent(in) :: status
    character(:), allocatable :: text
    interface
      type(c_ptr) function describe(status) bind(c, name='cudaGetErrorString'); import; INT, value :: status; end
    end interface
    text = from_c(describe(status))
  end function

  function cudaGetErrorName(status) result(text)
    integer, intent(in) :: status
    character(:), allocatable :: text
    interface
      type(c_ptr) function name_of(status) bind(c, name='cudaGetErrorName'); import; INT, value :: status; end
    end interface
    text = from_c(name_of(status))
  end function

  function from_c(address) result(text)
    type(c_ptr), value :: address
    character(:), allocatable :: text
    character, pointer :: letters(:)
    call c_f_pointer(address, letters, [huge(0)])
    text = ''
    do while (letters(len(text) + 1) /= c_null_char)
      text = text // letters(len(text) + 1)
    end do
  end function
end module
